"""Evaluator: TFMA scores the translations of candidate and served version, and blesses or not."""

# ruff: noqa: RUF012  (TFX wants a spec's fields as plain class attributes)

import json
import tempfile
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow_model_analysis as tfma
from tfx.components.evaluator import constants
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel, Channel, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter
from tfx.utils.path_utils import serving_model_dir

from keras_transformer import console, storage
from keras_transformer.config import GateSettings
from keras_transformer.runs.gate import Evaluation, Trial, length_range, try_candidate
from keras_transformer_pipeline import shards
from keras_transformer_pipeline.beam_jobs import IN_PROCESS_RUNNER, Artifacts
from keras_transformer_pipeline.components.metrics import CorpusScores
from keras_transformer_pipeline.intake import open_attempt

EVALUATION_FILE = "evaluation.json"
_CANDIDATE, _SERVED, _SET, _LENGTH = "candidate", "served", "gate_set", "source_length"


def judge(trial: Trial, evaluation: Evaluation, gate: GateSettings, langs: str, out: str) -> bool:
    """Writes TFMA's metrics and validation to `out`, and returns whether every threshold held."""
    config = _eval_config(evaluation, gate, langs)
    kind = tfma.constants.MATERIALIZED_PREDICTION
    models = [tfma.EvalSharedModel(model_name=m.name, model_type=kind) for m in config.model_specs]
    with tempfile.TemporaryDirectory() as scratch:
        with beam.Pipeline(IN_PROCESS_RUNNER, argv=[]) as pipeline:
            rows = pipeline | beam.Create([_rows(trial, name) for name in trial.sets])
            rows | tfma.ExtractEvaluateAndWriteResults(models, config, output_path=scratch)
        for name in storage.files_under(scratch):
            storage.copy_file(storage.join(scratch, name), storage.join(out, name))
        return tfma.load_validation_result(scratch).validation_ok


def _slice_value(name: str) -> str:
    return f"set {name}"  # TFMA would take a name like 2016 for a number


def _rows(trial: Trial, name: str) -> pa.RecordBatch:
    sources, references = zip(*trial.sets[name], strict=True)
    columns = {
        shards.TARGET: references,
        _CANDIDATE: trial.candidate[name],
        _SET: [_slice_value(name)] * len(sources),
        _LENGTH: list(map(length_range, sources)),
    }
    if trial.served:
        columns[_SERVED] = trial.served[name]
    kind = pa.large_list(pa.large_binary())
    return pa.record_batch(
        {key: pa.array([[text] for text in column], kind) for key, column in columns.items()}
    )


def _eval_config(evaluation: Evaluation, gate: GateSettings, langs: str) -> tfma.EvalConfig:
    compared = evaluation.served_version is not None
    metric = tfma.MetricConfig(
        class_name=CorpusScores.__name__,
        module=CorpusScores.__module__,
        config=json.dumps({"langs": langs}),
    )
    for result in evaluation.sets:
        whole_set = tfma.SlicingSpec(feature_values={_SET: _slice_value(result.name)})
        threshold = metric.per_slice_thresholds.add(slicing_specs=[whole_set]).threshold
        threshold.value_threshold.lower_bound.value = result.required_bleu(gate)
        if compared:
            threshold.change_threshold.direction = tfma.MetricDirection.HIGHER_IS_BETTER
            threshold.change_threshold.absolute.value = -gate.max_drop
    models = [
        tfma.ModelSpec(
            name=name, prediction_key=name, label_key=shards.TARGET, is_baseline=name == _SERVED
        )
        for name in ([_CANDIDATE, _SERVED] if compared else [_CANDIDATE])
    ]
    return tfma.EvalConfig(
        model_specs=models,
        metrics_specs=[tfma.MetricsSpec(metrics=[metric])],
        slicing_specs=[tfma.SlicingSpec(feature_keys=keys) for keys in ([_SET], [_SET, _LENGTH])],
    )


class Executor(BaseExecutor):
    """Takes whatever is being served now as the baseline, so it needs no resolver node.

    The exports translate in a session, as on a server and as in `train`; TFMA gets their output.
    """

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [examples], [model] = inputs["examples"], inputs["model"]
        [metrics], [blessing] = outputs["evaluation"], outputs["blessing"]
        attempt = open_attempt(json.loads(properties["custom_config"]))
        gate, langs = attempt.settings.gate, str(attempt.settings.langs)
        split = shards.split_directory(examples.uri, shards.GATE)
        sets = shards.by_corpus(shards.read_text(split), attempt.data.gates, split)
        gates = {report.name: pairs for report, pairs in zip(attempt.data.gates, sets, strict=True)}

        console.say("Scoring the export.")
        trial = try_candidate(serving_model_dir(model.uri), attempt.home, gates)
        evaluation = trial.evaluation(langs)
        blessed = judge(trial, evaluation, gate, langs, metrics.uri)

        verdict = constants.BLESSED_FILE_NAME if blessed else constants.NOT_BLESSED_FILE_NAME
        for name, content in ((verdict, "\n"), (EVALUATION_FILE, evaluation.model_dump_json())):
            storage.write_bytes(storage.join(blessing.uri, name), content.encode())
        blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, int(blessed))


class Spec(ComponentSpec):
    PARAMETERS = {"custom_config": ExecutionParameter(type=str)}
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
    }
    OUTPUTS = {
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }


class Evaluator(BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)

    def __init__(self, examples: BaseChannel, model: BaseChannel, revision: str) -> None:
        outputs = {key: Channel(type=output.type) for key, output in Spec.OUTPUTS.items()}
        super().__init__(Spec(examples=examples, model=model, custom_config=revision, **outputs))
