"""`pipeline run` and `pipeline compile`."""

from typing import Any

import click

from keras_transformer.cli.options import logging_into, out_option, settings_from, settings_options

beam_option = click.option(
    "--beam",
    "beam_options",
    multiple=True,
    metavar="OPTION=VALUE",
    help="An Apache Beam option for the data steps, like direct_num_workers=4. Repeatable.",
)


@click.group()
def pipeline() -> None:
    """Run the TFX pipeline here, or compile it for Kubeflow or Vertex AI."""


@pipeline.command()
@settings_options
@beam_option
@out_option
def run(out: str, beam_options: tuple[str, ...], **arguments: Any) -> None:
    """Train, evaluate and push a model with TFX.

    The same command again resumes. Exits with 3 if the gate refuses the model.
    """
    _require_tfx()
    settings = settings_from(**arguments)
    with logging_into(out):
        from keras_transformer_pipeline.local import run_pipeline

        run_pipeline(settings, out, beam_options)


def _require_tfx() -> None:
    from importlib.util import find_spec

    from keras_transformer.errors import UserError

    if not find_spec("tfx"):
        raise UserError(
            "TFX is not installed; run `make setup`, install the pipeline extra, "
            "or use `keras-transformer train`, which does the same without it."
        )
