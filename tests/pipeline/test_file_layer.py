"""Corpus, parent model, artifacts and home, all on a file system that is not the local disk."""

import pytest

from keras_transformer import Translator, Vocabulary, storage
from keras_transformer.runs.versions import Versions
from keras_transformer.runs.workflow import train
from keras_transformer_pipeline import intake
from keras_transformer_pipeline.local import run_pipeline
from tests.pipeline.support import copy_corpus, tiny_settings, watched


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    yield "ram://bucket"
    storage.remove("ram://bucket")
    assert not list((tmp_path / "cwd").iterdir()), "a URI was taken for a local path"


def test_the_pipeline_continues_trains_fine_tuning(
    bucket, demo_corpus, trained_home, tmp_path, monkeypatch
):
    monkeypatch.setattr(intake, "PAIRS_PER_SHARD", 64)
    corpus = copy_corpus(demo_corpus / "train", tmp_path / "train", slice(500))
    for name in ("train.en", "train.de"):
        storage.copy_file(tmp_path / name, f"{bucket}/data/{name}")
    storage.copy_whole(trained_home / "serving/1", f"{bucket}/parent", last="saved_model.pb")
    home = f"{bucket}/home"

    def settings(corpus, steps):
        return tiny_settings(
            data_train=[corpus],
            train_init_from=f"{bucket}/parent",
            train_steps=steps,
            train_peak_rate=0.0001,
            gate_max_drop=100,
        )

    first = watched(train, settings(corpus, 2), home)
    second = watched(run_pipeline, settings(f"{bucket}/data/train", 4), home)

    assert (first.release.path, second.release.path) == (f"{home}/serving/1", f"{home}/serving/2")
    assert "Resuming at step 2." in second.messages
    assert "Learning a vocabulary" not in first.messages + second.messages
    assert Versions(home).manifest(2)["data"]["train"][0]["name"] == f"{bucket}/data/train"
    parent, child = (
        Vocabulary.load(f"{path}/assets.extra")
        for path in (f"{bucket}/parent", second.release.path)
    )
    assert child.model_proto == parent.model_proto
    assert storage.read_bytes(f"{home}/pipeline/metadata.sqlite").startswith(b"SQLite")

    assert Versions(home).roll_back() == (2, 1)
    assert Translator(home).translate(["The dog runs."]) != [""]
