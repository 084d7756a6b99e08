"""`train`."""

from typing import Any

import click

from keras_transformer.cli.options import logging_into, out_option, settings_from, settings_options


@click.command()
@settings_options
@out_option
def train(out: str, **arguments: Any) -> None:
    """Train, evaluate and push a model, without TFX.

    The same command again resumes. Exits with 3 if the gate refuses the model.
    """
    settings = settings_from(**arguments)
    with logging_into(out):
        from keras_transformer.runs import workflow

        workflow.train(settings, out)
