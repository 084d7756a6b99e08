"""Weeks in the life of one home: good, worse, better, a rollback, and the same command again."""

import functools
import hashlib
import http.server
import threading

import pytest
import sacrebleu
import tensorflow_model_analysis as tfma

from keras_transformer import Translator, read_corpus
from keras_transformer.runs.versions import Versions
from keras_transformer_pipeline.local import run_pipeline
from tests.pipeline.support import DATA_STEPS, copy_corpus, tiny_settings, watched

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def gate_source(demo_corpus, tmp_path_factory):
    """A gate set behind a URL with a password."""
    pairs = [("en", "de"), *read_corpus(demo_corpus / "test", "en-de")][:50]
    table = "".join(f"{source}\t{target}\n" for source, target in pairs).encode()
    site = tmp_path_factory.mktemp("site")
    (site / "gate.tsv").write_bytes(table)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with (
        http.server.HTTPServer(("127.0.0.1", 0), handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        threading.Thread(target=server.serve_forever).start()
        yield {
            "path": f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/gate.tsv",
            "sha256": hashlib.sha256(table).hexdigest(),
        }
        server.shutdown()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("retraining") / "the model's home *?"


@pytest.fixture(scope="module")
def runs(demo_corpus, gate_source, home):
    corpus = home.parent / "train"

    def run(lines, steps):
        copy_corpus(demo_corpus / "train", corpus, slice(lines))
        gates = [demo_corpus / "valid", gate_source]
        settings = tiny_settings(
            data_train=[corpus], data_valid=gates[0], data_gate=gates, train_steps=steps
        )
        seen = watched(run_pipeline, settings, home)
        seen.versions = Versions(home).numbers()
        seen.artifacts = max((home / "pipeline/artifacts").iterdir())
        return seen

    seen = {"good": run(2000, 120), "worse": run(300, 5), "better": run(2000, 240)}
    Versions(home).roll_back()
    return seen | {"again": run(2000, 240)}


def output(run, step, key):
    [directory] = (run.artifacts / step / key).iterdir()
    return directory


def test_only_the_first_and_third_are_pushed(runs, home):
    assert [runs[name].versions for name in ("good", "worse", "better")] == [[1], [1], [1, 2]]
    assert "more than gate.max_drop (0.5) below the served version" in runs["worse"].refusal
    manifest = Versions(home).manifest(2)
    assert (manifest["parent"], manifest["steps"]) == (1, 240)


def test_tfma_blesses_only_those(runs):
    for name, verdict in {"good": "BLESSED", "worse": "NOT_BLESSED", "better": "BLESSED"}.items():
        assert (output(runs[name], "Evaluator", "blessing") / verdict).exists()


def test_other_text_at_the_same_path_is_not_cached(runs):
    assert runs["good"].cached == set()
    assert runs["worse"].cached == {"SchemaGen"}


def test_a_larger_budget_continues_without_the_data_steps(runs):
    assert runs["better"].cached == DATA_STEPS
    assert "Resuming at step 120." in runs["better"].messages


def test_a_cached_rerun_does_not_undo_a_rollback(runs):
    again = runs["again"]
    assert again.cached == DATA_STEPS | {"Trainer"}
    assert "it was version 2, which was rolled back" in again.refusal
    assert again.versions == [1]
    # The baseline is the version served now, not the last one blessed.
    scores = output(again, "Evaluator", "blessing") / "evaluation.json"
    assert '"served_version":1,' in scores.read_text()


def test_the_metric_is_sacrebleu_of_each_exports_translations(runs, home, demo_corpus, tmp_path):
    # TFMA's reader takes its path for a pattern.
    (link := tmp_path / "evaluation").symlink_to(output(runs["better"], "Evaluator", "evaluation"))
    sources, references = (
        (demo_corpus / f"valid.{code}").read_text().splitlines() for code in ("en", "de")
    )
    short = [row for row, source in enumerate(sources) if len(source) < 50]
    assert 0 < len(short) < len(sources)
    whole_set = (("gate_set", "set valid"),)
    slices = {whole_set: range(len(sources)), (*whole_set, ("source_length", "1-49")): short}
    for model, version in (("served", 1), ("candidate", 2)):
        translations = Translator(Versions(home).path(version)).translate(sources)
        result = tfma.load_eval_result(str(link), model_name=model)
        for key, rows in slices.items():
            found = result.get_metrics_for_slice(key)
            lines = [translations[row] for row in rows], [[references[row] for row in rows]]
            bleu, chrf = sacrebleu.corpus_bleu(*lines), sacrebleu.corpus_chrf(*lines)
            assert found["corpus_bleu"]["doubleValue"] == pytest.approx(bleu.score)
            assert found["corpus_chrf"]["doubleValue"] == pytest.approx(chrf.score)


def test_no_file_or_message_holds_the_password(runs, home):
    files = [path for path in home.rglob("*") if path.is_file()]
    assert home / "pipeline/metadata.sqlite" in files
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert all(PASSWORD not in run.messages for run in runs.values())
