"""The gate, versions, attempts and the report, with exports that already exist."""

import json
import shutil

import pytest

import keras_transformer as kt
from keras_transformer.config import GateSettings
from keras_transformer.corpus import prepare_data
from keras_transformer.errors import RunError, UserError
from keras_transformer.runs import attempt as attempts
from keras_transformer.runs.attempt import Attempt, settled
from keras_transformer.runs.gate import Evaluation, score_set
from keras_transformer.runs.release import release
from keras_transformer.runs.versions import Versions

REFERENCES = [f"<script>alert({n})</script> eins zwei drei vier" for n in range(20)]
PAIRS = [(f"one two three four {n}", reference) for n, reference in enumerate(REFERENCES)]


def result(right, served_right=None, name="set"):
    """Of a candidate, and perhaps a served version, that get so many sentences right."""
    new, old = (n is not None and REFERENCES[:n] + ["x"] * (20 - n) for n in (right, served_right))
    return score_set(name, PAIRS, new, old or None, "en-de")


@pytest.fixture
def make_attempt(demo_corpus, tmp_path):
    def make(**overrides):
        data = {"data.langs": "en-de", "data.train": [str(demo_corpus / "test")]}
        settings = settled(kt.load_settings(overrides=data | overrides), tmp_path / "home")
        return Attempt(tmp_path / "home", settings, prepare_data(settings.data, tmp_path).report)

    return make


@pytest.fixture
def offer(make_attempt, trained_home, tmp_path):
    """Releases a copy of the trained export that passes for other weights."""
    attempt = make_attempt()
    with attempt.claimed():
        shutil.copy(next(trained_home.glob("runs/*/training.json")), attempt.directory)

    def offer(weights_id, *results):
        candidate = tmp_path / weights_id
        if not candidate.exists():
            shutil.copytree(trained_home / "serving/1", candidate)
            path = candidate / "assets.extra/model.json"
            path.write_text(json.dumps(json.loads(path.read_text()) | {"weights_id": weights_id}))
        live = Versions(attempt.home).live()
        return release(attempt, candidate, Evaluation(served_version=live, sets=list(results)))

    return offer


def test_the_gates_rules():
    copying = score_set("set", PAIRS, [source for source, _ in PAIRS], None, "en-de")
    assert "no better than copying" in copying.objection(GateSettings())
    assert copying.objection(GateSettings(min_bleu=0)) is None
    assert result(10).objection(GateSettings()) is None
    assert "below gate.min_bleu (99)" in result(19).objection(GateSettings(min_bleu=99))
    assert "gate.max_drop (0.5)" in result(19, 20).objection(GateSettings())
    assert result(19, 20).objection(GateSettings(max_drop=10)) is None


def test_a_history_of_pushes_refusals_a_rollback_and_pruning(offer, tmp_path):
    versions = Versions(tmp_path / "home")
    assert offer("good", result(15)).outcome == "Pushed version 1."
    assert offer("mixed", result(20, 15), result(10, 15, "other")).path is None
    assert offer("better", result(18, 15)).outcome == "Pushed version 2."
    assert "already live" in offer("better", result(18, 18)).outcome
    assert versions.manifest(2)["parent"] == 1
    assert versions.manifest(2)["scores"]["set"]["bleu"] == result(18).scores.bleu

    assert versions.roll_back() == (2, 1)
    with pytest.raises(UserError, match="no version before 1"):
        versions.roll_back()
    assert "rolled back" in offer("better", result(18, 15)).outcome
    assert offer("third", result(19, 15)).outcome == "Pushed version 3."
    assert offer("fourth", result(20, 19)).outcome == "Pushed version 4."

    with pytest.raises(UserError, match="at least 2"):
        versions.prune(1)
    assert (versions.prune(), versions.numbers(), versions.rolled_back()) == ([1], [3, 4], [2])


def test_an_export_that_does_not_load_is_not_pushed(offer, tmp_path):
    offer("broken", result(0))
    next((tmp_path / "broken/variables").glob("*.data*")).write_bytes(b"")
    with pytest.raises(RunError, match="not pushed"):
        offer("broken", result(20))
    assert Versions(tmp_path / "home").numbers() == []


def test_the_report_is_self_contained_and_keeps_text_as_text(offer, tmp_path):
    offer("model", result(0))
    page = (tmp_path / "home/report.html").read_text()
    assert "&lt;script&gt;alert(0)" in page
    assert "<script" not in page
    assert "tok:13a" in page
    assert page.count("src=") == page.count('src="data:') == 1


def test_the_id_follows_data_and_settings_but_not_the_budget(make_attempt, demo_corpus):
    same = [
        {},
        {"train.steps": 7},
        {"train.minutes": 7},
        {"gate.max_drop": 3},
        {"decode.beam_size": 2},
    ]
    other = [{"train.seed": 2}, {"model.dropout": 0}, {"data.train": [str(demo_corpus / "valid")]}]
    assert len({make_attempt(**change).id for change in same}) == 1
    assert len({make_attempt(**change).id for change in [{}, *other]}) == 4


def test_an_automatic_precision_outlives_the_machine(make_attempt, monkeypatch):
    monkeypatch.setattr(attempts, "best_precision", lambda: "bfloat16")
    assert make_attempt().precision == "bfloat16"
    monkeypatch.setattr(attempts, "best_precision", lambda: "float32")
    assert make_attempt().precision == "bfloat16"
    assert make_attempt(**{"train.seed": 2}).precision == "float32"


def test_a_home_keeps_to_its_languages(offer, make_attempt):
    offer("model", result(20))
    with pytest.raises(UserError, match="home of a model for en-de"):
        make_attempt(**{"data.langs": "de-en"})
