"""What a task's container does with its invocation, which is Kubeflow's ExecutorInput as JSON."""

import argparse
import contextlib
import json
from collections.abc import Sequence
from typing import Any

from keras_transformer import storage
from keras_transformer.runs.release import last_release
from keras_transformer_pipeline.intake import open_attempt, pipeline_directory, planned
from keras_transformer_pipeline.kubeflow.parameters import settings_at_run_time


def run_intake(invocation: dict[str, Any]) -> None:
    parameters = invocation["inputs"]["parameterValues"]
    settings = settings_at_run_time(parameters["settings"], parameters)
    with planned(settings, parameters["home"]) as plan:
        _write_output(invocation, {"parameterValues": plan._asdict()})


def run_step(
    executor: str,
    invocation: dict[str, Any],
    inputs_spec: str,
    home: str,
    types: dict[str, str],
    beam_flags: Sequence[str],
) -> None:
    """Runs TFX's own entry point, after mending what open-source Kubeflow sends it.

    Args:
        types: The TFX type of each artifact, which arrives missing or as `system.*`.
    """
    from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

    given_uris = {}
    for side in ("inputs", "outputs"):
        for key, channel in invocation.get(side, {}).get("artifacts", {}).items():
            for artifact in channel["artifacts"]:
                artifact["type"] = {"schemaTitle": types[key]}
                given_uris[key], artifact["uri"] = artifact["uri"], _within(home, artifact["uri"])

    reference = invocation.get("inputs", {}).get("parameterValues", {}).get("custom_config")
    attempt = open_attempt(json.loads(reference)) if reference else None
    with attempt.locked() if attempt else contextlib.nullcontext():
        arguments = argparse.Namespace(
            executor_class_path=executor,
            json_serialized_invocation_args=json.dumps(invocation),
            json_serialized_inputs_spec_args=inputs_spec,
        )
        kubeflow_v2_run_executor.main((arguments, list(beam_flags)))

        output = json.loads(storage.read_bytes(invocation["outputs"]["outputFile"]))
        for key, channel in output["artifacts"].items():
            channel["artifacts"][0]["uri"] = given_uris[key]
        _write_output(invocation, output)
        if attempt and "pushed_model" in output["artifacts"]:
            last_release(attempt).announce(home)


def _within(home: str, uri: str) -> str:
    """Kubeflow names artifacts in its own store, such as minio://, which TensorFlow cannot open.

    Every task maps those names to the same places in the model's home.
    """
    directory = pipeline_directory(home)
    if storage.is_local(uri) or uri.startswith(f"{directory}/"):
        return uri
    return storage.join(
        directory, "artifacts", uri.partition("://")[2].partition("?")[0].strip("/")
    )


def _write_output(invocation: dict[str, Any], output: dict[str, Any]) -> None:
    storage.write_bytes(invocation["outputs"]["outputFile"], json.dumps(output).encode())
