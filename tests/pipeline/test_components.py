"""Single steps, on inputs that a whole run cannot easily be made to give them."""

import json
import subprocess

import pyarrow as pa
import pytest
import tensorflow as tf
from tfx.types import standard_artifacts

from keras_transformer.config import GateSettings
from keras_transformer.errors import RunError, UserError
from keras_transformer.runs.gate import Trial
from keras_transformer.runs.versions import Versions
from keras_transformer.vocabulary import Vocabulary
from keras_transformer_pipeline import intake, shards
from keras_transformer_pipeline.beam_jobs import beam_flags
from keras_transformer_pipeline.components import (
    evaluator,
    example_gen,
    pusher,
    statistics_gen,
    transform,
    validation,
)
from tests.pipeline.support import copy_corpus, tiny_settings


def artifact(kind, path):
    path.mkdir(parents=True, exist_ok=True)
    made = getattr(standard_artifacts, kind)()
    made.uri = str(path)
    return made


def on_beam(module, *options):
    return module.Executor(module.Executor.Context(beam_pipeline_args=beam_flags(options)))


@pytest.fixture
def schema(tmp_path):
    made = artifact("Schema", tmp_path / "schema")
    validation.SchemaGen.EXECUTOR_SPEC.executor_class().Do({}, {"schema": [made]}, {})
    return made


@pytest.fixture
def settings(demo_corpus, tmp_path):
    corpus = copy_corpus(demo_corpus / "train", tmp_path / "train", slice(300))
    for code in ("en", "de"):
        (tmp_path / f"valid.{code}").write_text("Xylophonquark ▁ </s> \U0001f9ed\n" * 500)
    return tiny_settings(data_train=[corpus], data_valid=tmp_path / "valid", train_steps=1)


@pytest.fixture
def plan(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "PAIRS_PER_SHARD", 25)
    with intake.planned(settings, tmp_path / "home") as plan:
        return plan


def test_shards_keep_their_order_through_several_processes(plan, schema, tmp_path, monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda c, **k: started.append(c) or popen(c, **k))
    examples = artifact("Examples", tmp_path / "examples")
    graph, ids = (
        artifact("TransformGraph", tmp_path / "graph"),
        artifact("Examples", tmp_path / "i"),
    )
    on_beam(example_gen).Do({}, {"examples": [examples]}, {"prepared": plan.prepared})
    on_beam(transform, "direct_running_mode=multi_processing", "--direct_num_workers=2").Do(
        {"examples": [examples], "schema": [schema]},
        {"transform_graph": [graph], "transformed_examples": [ids]},
        {"custom_config": plan.attempt},
    )

    assert sum("sdk_worker_main" in str(command) for command in started) == 2
    vocabulary = Vocabulary.load(transform.vocabulary_directory(graph.uri))
    assert not any("quark" in piece for piece in vocabulary.pieces), "learned from the valid split"
    for split, name in ((shards.TRAIN, "train"), (shards.VALID, "valid")):
        sides = ((tmp_path / f"{name}.{code}").read_text().splitlines() for code in ("en", "de"))
        expected = list(zip(*map(vocabulary.encode_batch, sides), strict=True))
        directory = shards.split_directory(ids.uri, split)
        assert len(shards.shard_paths(directory)) > 10
        assert list(shards.read_ids(directory)) == expected


def test_a_lost_shard_is_noticed(plan, tmp_path):
    examples = artifact("Examples", tmp_path / "examples")
    on_beam(example_gen).Do({}, {"examples": [examples]}, {"prepared": plan.prepared})
    split = shards.split_directory(examples.uri, shards.TRAIN)
    tf.io.gfile.remove(shards.shard_paths(split)[3])
    corpora = intake.open_attempt(json.loads(plan.attempt)).data.train
    with pytest.raises(RunError, match="Split-train is damaged"):
        list(map(list, shards.by_corpus(shards.read_text(split), corpora, split)))


def test_an_anomaly_stops_the_run(schema, tmp_path):
    examples = artifact("Examples", tmp_path / "examples")
    examples.split_names = '["train"]'
    kind = pa.large_list(pa.large_binary())
    rows = {"text": pa.array([["a"], ["b"]], kind), "reference": pa.array([["c"], None], kind)}
    shards.write_shard(f"{examples.uri}/Split-train/0.gz", [pa.record_batch(rows)])
    statistics = artifact("ExampleStatistics", tmp_path / "statistics")
    on_beam(statistics_gen).Do({"examples": [examples]}, {"statistics": [statistics]}, {})
    with pytest.raises(RunError, match="train examples do not fit the schema: reference: "):
        validation.Executor().Do(
            {"statistics": [statistics], "schema": [schema]},
            {"anomalies": [artifact("ExampleAnomalies", tmp_path / "anomalies")]},
            {},
        )


def test_a_step_refuses_an_attempt_that_another_run_has_taken_over(plan, settings, tmp_path):
    longer = settings.model_copy(update={"train": settings.train.model_copy(update={"steps": 2})})
    with intake.planned(longer, tmp_path / "home"), pytest.raises(UserError, match="taken over"):
        intake.open_attempt(json.loads(plan.revision))


PAIRS = [("Berlin , Paris , Rom and Wien", "Berlin , Paris , Rom und Wien")]
COPY, RIGHT, NEAR = [PAIRS[0][0]], [PAIRS[0][1]], ["Berlin , Paris , Rom und Bern"]


@pytest.mark.parametrize(
    ("second_set", "served", "gate", "blessed"),
    [
        (COPY, None, {}, False),
        (NEAR, None, {}, True),
        (NEAR, RIGHT, {}, False),
        (NEAR, RIGHT, {"max_drop": 25}, True),
    ],
)
def test_tfma_applies_the_gates_rule_to_each_set(second_set, served, gate, blessed, tmp_path):
    trial = Trial(
        sets={"news": PAIRS, "2016": PAIRS},
        candidate={"news": RIGHT, "2016": second_set},
        served={"news": NEAR, "2016": served} if served else {},
        served_version=1 if served else None,
    )
    gate, evaluation = GateSettings(**gate), trial.evaluation("en-de")
    assert evaluator.judge(trial, evaluation, gate, "en-de", str(tmp_path)) == blessed
    assert bool(evaluation.objections(gate)) != blessed


def test_the_pusher_honours_a_withheld_blessing(plan, trained_home, tmp_path):
    attempt = intake.open_attempt(json.loads(plan.revision))
    [training] = trained_home.glob("runs/*/training.json")
    tf.io.gfile.copy(training, attempt.path("training.json"))
    model, blessing = artifact("Model", tmp_path / "m"), artifact("ModelBlessing", tmp_path / "b")
    (tmp_path / "m/Format-Serving").symlink_to(trained_home / "serving/1")
    flawless = Trial({"valid": PAIRS}, {"valid": RIGHT}, {}, None).evaluation("en-de")
    (tmp_path / "b" / evaluator.EVALUATION_FILE).write_text(flawless.model_dump_json())
    for blessed, versions in ((0, []), (1, [1])):
        blessing.set_int_custom_property("blessed", blessed)
        pushed = artifact("PushedModel", tmp_path / "pushed")
        pusher.Executor().Do(
            {"model": [model], "model_blessing": [blessing]},
            {"pushed_model": [pushed]},
            {"custom_config": plan.revision},
        )
        assert Versions(attempt.home).numbers() == versions
        assert pushed.get_int_custom_property("pushed") == blessed
