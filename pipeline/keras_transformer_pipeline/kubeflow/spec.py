"""Compiles the pipeline with TFX's runner, and adds what that runner cannot express."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.kubeflow.v2 import compiler_utils
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as runner
from tfx.orchestration.pipeline import Pipeline

from keras_transformer.config import Settings, with_values
from keras_transformer.errors import UserError
from keras_transformer.training.hardware import nominal_gigaflops
from keras_transformer_pipeline.beam_jobs import beam_flags
from keras_transformer_pipeline.components.trainer import Trainer
from keras_transformer_pipeline.dag import NEVER_CACHED, PIPELINE_NAME, make_steps
from keras_transformer_pipeline.intake import Plan, pipeline_directory
from keras_transformer_pipeline.kubeflow.cluster import Cluster
from keras_transformer_pipeline.kubeflow.parameters import corpus_parameters, fixed_settings

Spec = dict[str, Any]

_INTAKE = "Intake"
_COMMAND = ["python", "-m", "keras_transformer", "pipeline"]
_TEXT = {"parameterType": "STRING"}


def compile_pipeline(
    settings: Settings, cluster: Cluster, output: str | Path, beam_options: Sequence[str] = ()
) -> None:
    """Writes a pipeline spec of schema 2.1.0 as YAML. It opens neither corpora nor the root.

    >>> compile_pipeline(settings, Cluster(image="nmt:1", root="/mnt/nmt", pvc="nmt"), "nmt.yaml")
    """
    fixed, corpora = (
        fixed_settings(_for_the_trainer(settings, cluster)),
        corpus_parameters(settings),
    )
    flags = beam_flags(beam_options)
    _require_plain([fixed, cluster.model_dump_json(), *corpora.values(), *flags])

    plan: Any = Plan._make(RuntimeParameter(name, str) for name in Plan._fields)
    steps = make_steps(plan, flags)
    config = runner.KubeflowV2DagRunnerConfig(
        default_image=cluster.image,
        default_commands=[*_COMMAND, "step"],
        use_pipeline_spec_2_1=True,
    )
    pipeline = Pipeline(PIPELINE_NAME, "unused", components=steps, enable_cache=True)
    spec = runner.KubeflowV2DagRunner(config).run(pipeline, write_out=False)["pipelineSpec"]
    for step in steps:
        _adapt(spec, step, cluster)
    _add_intake(spec, cluster, fixed, corpora)

    documents = [spec]
    if cluster.target == "vertex":
        spec["defaultPipelineRoot"] = pipeline_directory(cluster.root)
    if cluster.pvc:
        mounts = {
            label: {"pvcMount": [{"constant": cluster.pvc, "mountPath": cluster.root}]}
            for label in spec["deploymentSpec"]["executors"]
        }
        documents.append({"platforms": {"kubernetes": {"deploymentSpec": {"executors": mounts}}}})
    # Through JSON, so that no object stands in two places and becomes a YAML alias.
    Path(output).write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))


def _for_the_trainer(settings: Settings, cluster: Cluster) -> Settings:
    """Automatic settings are chosen by a task that has none of the Trainer's devices."""
    if "train.gigaflops" not in settings.automatic or not (cluster.gpus or cluster.cpus):
        return settings
    automatic = [key for key in settings.automatic if key != "train.gigaflops"]
    speed = nominal_gigaflops(cluster.gpus, cluster.cpus or 0)
    return with_values(settings, {"train.gigaflops": speed, "automatic": automatic})


def _require_plain(texts: Iterable[str]) -> None:
    for text in texts:
        if found := re.search(r"(\{\{|\$\()[^\"]*", text):
            raise UserError(f"The cluster would take {found[0]} for a placeholder; rename it.")


def _adapt(spec: Spec, step: BaseComponent, cluster: Cluster) -> None:
    task = spec["root"]["dag"]["tasks"][step.id]
    if step.id in NEVER_CACHED:
        del task["cachingOptions"]
    for parameter in task.get("inputs", {}).get("parameters", {}).values():
        if name := parameter.pop("componentInputParameter", None):
            parameter["taskOutputParameter"] = {"producerTask": _INTAKE, "outputParameterKey": name}
            task["dependentTasks"] = sorted({_INTAKE, *task.get("dependentTasks", [])})

    label = spec["components"][step.id]["executorLabel"]
    container = spec["deploymentSpec"]["executors"][label]["container"]
    channels = {**step.inputs, **step.outputs}
    types = {key: compiler_utils.get_artifact_title(each.type) for key, each in channels.items()}
    container["args"] = [
        f"--home={cluster.root}",
        f"--types={json.dumps(types)}",
        *container["args"],
    ]
    if isinstance(step, Trainer) and (resources := cluster.trainer_resources()):
        container["resources"] = resources


def _add_intake(spec: Spec, cluster: Cluster, fixed: str, corpora: dict[str, str]) -> None:
    """The first task is never cached, and its outputs are the other tasks' parameters."""
    constants = {"settings": fixed, "home": cluster.root}
    label = f"{_INTAKE}_executor"
    spec["root"]["inputDefinitions"] = {
        "parameters": {
            name: _TEXT | {"defaultValue": value, "isOptional": True}
            for name, value in corpora.items()
        }
    }
    spec["root"]["dag"]["tasks"][_INTAKE] = {
        "taskInfo": {"name": _INTAKE},
        "componentRef": {"name": _INTAKE},
        "inputs": {
            "parameters": {name: {"componentInputParameter": name} for name in corpora}
            | {name: {"runtimeValue": {"constant": value}} for name, value in constants.items()}
        },
    }
    spec["components"][_INTAKE] = {
        "executorLabel": label,
        "inputDefinitions": {"parameters": dict.fromkeys([*corpora, *constants], _TEXT)},
        "outputDefinitions": {"parameters": dict.fromkeys(Plan._fields, _TEXT)},
    }
    spec["deploymentSpec"]["executors"][label] = {
        "container": {"image": cluster.image, "command": [*_COMMAND, "intake"], "args": ["{{$}}"]}
    }
