import json

import pytest

from keras_transformer import Vocabulary, config, load_settings
from keras_transformer.config import dotted, with_values
from keras_transformer.corpus import prepare_data
from keras_transformer.runs.attempt import Attempt
from keras_transformer.runs.automatic import FOLLOW_THE_BUDGET, CorpusSize, choose
from tests.commands import COMMAND, assignments, outputs_of, start_workers

DATA = {"data.langs": "en-de", "data.train": ["corpus"]}
CAPTIONS, WMT = CorpusSize(pieces=4e5, characters=100), CorpusSize(pieces=1.3e8, characters=900)
TWO_CORES, EIGHT_GPUS = 100, 24_000


def chosen(corpus, minutes, gigaflops=TWO_CORES, **given):
    settings = load_settings(overrides=DATA | {"train.minutes": minutes} | given)
    return with_values(settings, choose(settings, corpus, gigaflops))


@pytest.mark.parametrize("given", [{"preset": "tiny"}, {"train.init_from": "x"}], ids=str)
def test_nothing_is_chosen_with_a_preset_or_a_parent(given):
    assert load_settings(overrides=DATA | {"train.minutes": 5} | given).automatic == ()


def test_the_length_penalty_is_tuned_unless_given():
    for given, tuned in (({}, True), ({"decode.length_penalty": 0.6}, False)):
        assert chosen(CAPTIONS, 5, **given).train.tune_length_penalty == tuned


def test_a_larger_model_needs_both_the_text_and_the_time():
    assert chosen(CAPTIONS, 5000, EIGHT_GPUS).preset == "tiny"
    assert chosen(WMT, 20).preset == "tiny"
    presets = [chosen(WMT, minutes, EIGHT_GPUS).preset for minutes in (1, 30, 720, 5000)]
    assert presets == ["tiny", "small", "base", "big"]


def test_dropout_grows_with_the_passes_over_the_corpus():
    short, medium, long = (chosen(CAPTIONS, minutes).model.dropout for minutes in (1, 20, 120))
    assert 0 == short < medium < long
    assert chosen(WMT, 120).model.dropout == 0


def test_pairs_are_varied_only_when_the_corpus_is_read_many_times():
    trains = [chosen(CAPTIONS, minutes).train for minutes in (2, 20, 60)]
    varied = [(train.join_until > 0, train.reverse_until > 0) for train in trains]
    assert varied == [(False, False), (True, False), (True, True)]


def test_weight_decay_is_stronger_for_a_small_corpus_and_a_low_rate():
    usual = chosen(CAPTIONS, 20).train.weight_decay
    slower = chosen(CAPTIONS, 20, **{"train.peak_rate": 0.005}).train.weight_decay
    assert chosen(WMT, 20).train.weight_decay < usual < slower


@pytest.mark.parametrize("minutes", [0.01, 20, 1e5])
@pytest.mark.parametrize("corpus", [CorpusSize(10, 5), CAPTIONS, WMT], ids=str)
def test_the_warm_up_leaves_most_of_any_budget(corpus, minutes):
    train = chosen(corpus, minutes).train
    assert train.warmup_steps <= train.steps / 10


def test_what_the_user_sets_stays_and_counts():
    own = chosen(WMT, 720, EIGHT_GPUS, **{"model.d_model": 64, "train.batch_tokens": 700})
    assert (own.model.d_model, own.model.d_ff, own.train.batch_tokens) == (64, 256, 700)
    assert chosen(CAPTIONS, 1, **{"train.gigaflops": 1e4}).model.dropout > 0


def test_the_vocabulary_has_room_for_a_script_of_thousands_of_characters():
    pairs = [("word", "".join(map(chr, range(n, n + 10)))) for n in range(0x4E00, 0x7000, 10)]
    size = chosen(CorpusSize.estimate(pairs, len(pairs)), 0.1).vocab.size
    assert pairs[0][1][0] in Vocabulary.learn(pairs, size, langs="en-zh").pieces


@pytest.fixture
def claimed(demo_corpus, tmp_path, monkeypatch):
    given = DATA | {"data.train": [demo_corpus / "train"]}
    data = prepare_data(load_settings(overrides=given).data, tmp_path / "data")

    def claimed(gigaflops=100, **train):
        monkeypatch.setattr("keras_transformer.runs.attempt.gigaflops_here", lambda _: gigaflops)
        settings = load_settings(overrides=given | {"train": train})
        attempt = Attempt(tmp_path / "home", settings, data.report)
        attempt.choose_settings(data.train[0])
        with attempt.claimed():
            return dotted(attempt.settings.model_dump()) | {"id": attempt.id}

    return claimed


def test_an_attempt_keeps_its_choices_on_another_machine_and_its_size_under_a_new_budget(claimed):
    first = claimed(minutes=0.2)
    assert claimed(9000, minutes=0.2) == first
    later = claimed(9000, minutes=60)
    changed = {key for key in first if first[key] != later[key]}
    assert changed == {"train.minutes", *FOLLOW_THE_BUDGET}
    in_steps = claimed(steps=5)
    assert (in_steps["id"], in_steps["train.optimizer"]) == (first["id"], "muon")


def test_an_attempt_begun_in_steps_goes_on_with_the_presets_recipe(claimed):
    first, later = claimed(steps=5), claimed(minutes=60)
    assert (first["train.optimizer"], first["vocab.size"]) == ("adam", 8000)
    assert all(later[key] == first[key] for key in ("id", "train.optimizer", "vocab.size"))
    assert later["train.steps"] > 5


def test_setting_a_key_to_its_default_starts_another_attempt(claimed):
    assert claimed(minutes=1)["id"] != claimed(minutes=1, optimizer="adam")["id"]


def test_an_attempt_resumes_in_a_release_that_chooses_one_more_key(claimed, monkeypatch):
    fewer = [key for key in config._OPEN_KEYS if key != "train.join_until"]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(config, "_OPEN_KEYS", fewer)
        first = claimed(minutes=1)
    later = claimed(minutes=1)
    assert set(later["automatic"]) - set(first["automatic"]) == {"train.join_until"}
    assert later["id"] == first["id"]


def test_two_workers_train_what_the_chief_chose(demo_corpus, tmp_path):
    small = {f"model_{side}_layers": 1 for side in ("encoder", "decoder")} | {"model_d_model": 32}
    quick = {"decode_extra_length": 2, "train_bleu_sentences": 0, "gate_min_bleu": 0}
    settings = assignments(**small, **quick, train_minutes=30, train_steps=12)
    data = ["--train", demo_corpus / "test", "--valid", demo_corpus / "valid", "--langs", "en-de"]
    command = [*COMMAND, "train", *data, *settings, "--set", "train.checkpoint_steps=6"]
    outputs = outputs_of(start_workers([*command, "--out", tmp_path]))
    [folder] = tmp_path.glob("runs/*")
    vocabulary_size = json.loads((folder / "settings.json").read_text())["vocab"]["size"]
    assert all(f"vocab.size={vocabulary_size}," in output for output in outputs)
    first, last = json.loads((folder / "training.json").read_text())["history"]
    assert last["valid_loss"] < first["valid_loss"]
    assert last["learning_rate"] < first["learning_rate"] / 3
