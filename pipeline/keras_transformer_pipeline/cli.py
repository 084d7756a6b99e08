"""`pipeline run` and `pipeline compile`."""

import json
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


@pipeline.command("compile")
@settings_options
@beam_option
@click.option("--image", required=True, help="The image built from the root Dockerfile.")
@click.option(
    "--root",
    required=True,
    metavar="URI",
    help="The model's home: a gs:// URI, or the path at which to mount --pvc.",
)
@click.option(
    "--target", type=click.Choice(["kubeflow", "vertex"]), default="kubeflow", show_default=True
)
@click.option("--pvc", metavar="NAME", help="A volume claim, for clusters without a bucket.")
@click.option("--gpus", type=int, default=0, help="For the Trainer.")
@click.option("--gpu-type", help="Like NVIDIA_TESLA_A100 on Vertex AI.  [default: nvidia.com/gpu]")
@click.option("--cpus", type=float, help="For the Trainer.")
@click.option("--memory", type=float, metavar="GB", help="For the Trainer.")
@click.option("-o", "--output", required=True, metavar="FILE.yaml")
def compile_spec(output: str, beam_options: tuple[str, ...], **arguments: Any) -> None:
    """Write a spec for Kubeflow Pipelines 2 or Vertex AI.

    The corpora become the defaults of the run-time parameters train, valid and gate.
    """
    from keras_transformer import console
    from keras_transformer.config import validated
    from keras_transformer_pipeline.kubeflow.cluster import Cluster

    _require_tfx()
    cluster = validated(Cluster, {key: arguments.pop(key) for key in Cluster.model_fields})
    settings = settings_from(**arguments)
    with console.framework_noise_to():
        from keras_transformer_pipeline.kubeflow.spec import compile_pipeline

        compile_pipeline(settings, cluster, output, beam_options)
    console.say(f"Wrote {output}.")
    if cluster.root.startswith("/") and not cluster.pvc:
        console.say(f"Without --pvc, the cluster itself must give every task {cluster.root}.")


@pipeline.command(hidden=True)
@click.argument("invocation", type=json.loads)
def intake(invocation: dict[str, Any]) -> None:
    """The command of a compiled spec's first task."""
    from keras_transformer_pipeline.kubeflow.tasks import run_intake

    run_intake(invocation)


@pipeline.command(hidden=True, context_settings={"ignore_unknown_options": True})
@click.option("--home", required=True)
@click.option("--types", required=True, type=json.loads)
@click.option("--executor_class_path", "executor", required=True)
@click.option("--json_serialized_invocation_args", "invocation", required=True, type=json.loads)
@click.option("--json_serialized_inputs_spec_args", "inputs_spec", required=True)
@click.argument("beam_flags", nargs=-1, type=click.UNPROCESSED)
def step(**arguments: Any) -> None:
    """The command of a compiled spec's other tasks."""
    from keras_transformer_pipeline.kubeflow.tasks import run_step

    run_step(**arguments)


def _require_tfx() -> None:
    from importlib.util import find_spec

    from keras_transformer.errors import UserError

    if not find_spec("tfx"):
        raise UserError(
            "TFX is not installed; run `make setup`, install the pipeline extra on Python 3.13, "
            "or use `keras-transformer train`, which does the same without it."
        )
