"""The compiled spec: what it declares, and that its containers' commands really do the job."""

import graphlib
import itertools
import json
import subprocess
import sys

import kfp
import pytest
import yaml
from click.testing import CliRunner
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from keras_transformer import Translator
from keras_transformer.cli.main import main
from keras_transformer_pipeline.kubeflow import parameters
from tests.pipeline.support import copy_corpus, tiny_flags, tiny_settings


def compile_spec(path, *flags):
    arguments = ["pipeline", "compile", "--image", "nmt:1", "--langs", "en-de", "-o", path, *flags]
    return CliRunner(env={"KERAS_TRANSFORMER_VERBOSE": "1"}).invoke(main, list(map(str, arguments)))


def compiled(path, *flags):
    result = compile_spec(path, *flags)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(path.read_text()))


def container_of(spec, task):
    component = spec["components"][spec["root"]["dag"]["tasks"][task]["componentRef"]["name"]]
    return spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]


class Cluster:
    """Runs a spec's tasks as open-source Kubeflow does, with processes in place of pods."""

    def __init__(self, spec, scratch, **run_parameters):
        self.spec, self.scratch, self.outputs = spec, scratch, {}
        declared = spec["root"]["inputDefinitions"]["parameters"]
        self.parameters = {k: v["defaultValue"] for k, v in declared.items()} | run_parameters
        kinds = [{}, {"schemaTitle": "system.Artifact"}, {"instanceSchema": "title: tfx.Artifact"}]
        self.types = itertools.cycle([{}, *({"type": kind} for kind in kinds)])

    def run(self):
        tasks = self.spec["root"]["dag"]["tasks"]
        graph = {name: task.get("dependentTasks", []) for name, task in tasks.items()}
        for name in graphlib.TopologicalSorter(graph).static_order():
            self._run_task(name, tasks[name])

    def _run_task(self, name, task):
        (pod := self.scratch / name).mkdir()
        earlier = {other: self.outputs[other] for other in task.get("dependentTasks", [])}
        inputs = task.get("inputs", {})
        declared = self.spec["components"][name]["outputDefinitions"]
        outputs = {
            key: {"name": f"{name}-{key}", "uri": f"minio://mlpipeline/v2/run/{name}/{key}"}
            for key in declared.get("artifacts", {})
        }
        invocation = {
            "inputs": {
                "parameterValues": {
                    key: self._parameter(source, earlier)
                    for key, source in inputs.get("parameters", {}).items()
                },
                "artifacts": {
                    key: self._channel(self._output(source["taskOutputArtifact"], earlier))
                    for key, source in inputs.get("artifacts", {}).items()
                },
            },
            "outputs": {
                "artifacts": {key: self._channel(artifact) for key, artifact in outputs.items()},
                "outputFile": str(pod / "output_metadata.json"),
            },
        }
        json_format.ParseDict(invocation, pipeline_spec_pb2.ExecutorInput())
        container = container_of(self.spec, name)
        python, *command = container["command"] + container["args"]
        assert python == "python"
        command = [part.replace("{{$}}", json.dumps(invocation)) for part in command]
        done = subprocess.run([sys.executable, *command], cwd=pod, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        assert [path.name for path in pod.iterdir()] == ["output_metadata.json"]

        written = (pod / "output_metadata.json").read_text()
        json_format.Parse(written, pipeline_spec_pb2.ExecutorOutput())
        written = json.loads(written)
        for key, artifact in outputs.items():
            [reported] = written["artifacts"][key]["artifacts"]
            assert reported["uri"] == artifact["uri"]
            artifact["metadata"] = reported["metadata"]
        values = {key: written["parameterValues"][key] for key in declared.get("parameters", {})}
        self.outputs[name] = outputs | values

    def _channel(self, artifact):
        return {"artifacts": [artifact | next(self.types)]}

    def _parameter(self, source, earlier):
        if "runtimeValue" in source:
            return source["runtimeValue"]["constant"]
        if "componentInputParameter" in source:
            return self.parameters[source["componentInputParameter"]]
        return self._output(source["taskOutputParameter"], earlier)

    def _output(self, source, earlier):
        key = source.get("outputArtifactKey") or source["outputParameterKey"]
        return earlier[source["producerTask"]][key]


def test_every_task_runs_from_its_own_command(demo_corpus, tmp_path):
    home = tmp_path / "volume"
    flags = ["--train", "replaced-at-run-time", "--root", home, "--pvc", "nmt"]
    flags += ["--beam", "direct_num_workers=1", *tiny_flags(train_steps=5)]
    spec, _ = compiled(tmp_path / "spec.yaml", *flags)
    corpus = copy_corpus(demo_corpus / "train", tmp_path / "this week's", slice(300))
    cluster = Cluster(spec, tmp_path, train=str(corpus))
    cluster.run()
    pushed = cluster.outputs["Pusher"]["pushed_model"]["metadata"]
    assert pushed["pushed_destination"] == str(home / "serving/1")
    assert Translator(home).results(["The dog runs."])[0].status == "ok"
    assert (home / "report.html").exists()


def test_the_kubeflow_spec(tmp_path):
    path = tmp_path / "spec.yaml"
    flags = ["--train", "/mnt/nmt/train", "--root", "/mnt/nmt", "--pvc", "nmt-volume"]
    spec, platform = compiled(path, *flags, "--gpus", 8, "--memory", 64, "--beam", "job_name=j")

    loaded = kfp.components.load_component_from_file(str(path))
    defaults = {name: each.default for name, each in loaded.component_spec.inputs.items()}
    assert defaults == {"train": "/mnt/nmt/train", "valid": "", "gate": ""}
    assert spec["schemaVersion"] == "2.1.0"
    deployment = pipeline_spec_pb2.PipelineDeploymentConfig()
    executors = json_format.ParseDict(spec["deploymentSpec"], deployment).executors
    assert {executor.container.image for executor in executors.values()} == {"nmt:1"}

    resources = executors["Trainer_executor"].container.resources
    assert resources.resource_memory_request == "64G"
    assert (resources.accelerator.type, resources.accelerator.count) == ("nvidia.com/gpu", 8)
    mounts = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    mount = {"pvcMount": [{"constant": "nmt-volume", "mountPath": "/mnt/nmt"}]}
    assert mounts == dict.fromkeys(executors, mount)

    tasks = spec["root"]["dag"]["tasks"]
    uncached = {name for name, task in tasks.items() if not task.get("cachingOptions")}
    assert uncached == {"Intake", "Evaluator", "Pusher"}
    assert "ExampleValidator" in tasks["Transform"]["dependentTasks"]
    on_beam = {name for name in tasks if "--job_name=j" in container_of(spec, name)["args"]}
    assert on_beam == {"ExampleGen", "StatisticsGen", "Transform"}


def test_automatic_settings_count_on_the_trainers_gpus(tmp_path):
    flags = ["--train", "/mnt/train", "--root", "/mnt", "--set", "train.minutes=60", "--gpus", 2]
    compiled(tmp_path / "spec.yaml", *flags)
    text = (tmp_path / "spec.yaml").read_text()
    assert '"gigaflops":6000' in text
    assert "train.gigaflops" not in text


def test_the_vertex_spec(tmp_path):
    path = tmp_path / "spec.yaml"
    flags = ["--train", "gs://bucket/train", "--root", "gs://bucket/nmt", "--target", "vertex"]
    [spec] = compiled(path, *flags, "--gpus", 1, "--gpu-type", "NVIDIA_L4")
    loaded = kfp.components.load_component_from_file(str(path))
    assert loaded.pipeline_spec.default_pipeline_root == "gs://bucket/nmt/pipeline"
    assert container_of(spec, "Trainer")["resources"]["accelerator"]["type"] == "NVIDIA_L4"


@pytest.mark.parametrize(
    "data",
    [
        {"data_train": ["a"]},
        {"data_train": ["[old] a"], "data_gate": ["{lang}/b", "c"]},
        {"data_train": [{"path": "a", "weight": 2}], "data_valid": {"path": "b", "sha256": "0"}},
    ],
)
def test_the_default_parameters_give_back_the_settings(data):
    settings = tiny_settings(train_minutes=1, **data)
    carried = parameters.fixed_settings(settings), parameters.corpus_parameters(settings)
    assert parameters.settings_at_run_time(*carried) == settings


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--root", "minio://bucket"], "--root must be a gs:// URI or an absolute path"),
        (["--root", "gs://bucket", "--pvc", "nmt"], "the path at which to mount"),
        (["--root", "/mnt", "--target", "vertex"], "Vertex AI needs a gs:// URI"),
        (["--root", "/mnt", "--valid", "{{$.outputs}}"], "{{$.outputs}} for a placeholder"),
        (["--root", "/mnt/$(HOME)"], "$(HOME) for a placeholder"),
        (["--root", "/mnt", "--valid", "https://me:secret@host/v.tsv"], "of https://host/v.tsv"),
    ],
)
def test_a_spec_that_could_not_run_safely_is_refused(flags, message, tmp_path):
    result = compile_spec(tmp_path / "spec.yaml", "--train", "train", *flags)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "spec.yaml").exists()
