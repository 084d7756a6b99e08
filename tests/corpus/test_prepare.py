import itertools
import json

import pytest

from keras_transformer.corpus import (
    DataReport,
    DataSettings,
    clean_pairs,
    clean_text,
    holdout,
    prepare_data,
    spool,
)
from keras_transformer.errors import UserError


def numbered(count, start=0):
    return [(f"sentence {n}", f"Satz {n}") for n in range(start, start + count)]


@pytest.fixture
def prepare(tmp_path):
    folders = (tmp_path / f"prepared-{n}" for n in itertools.count())
    return lambda *train, **rest: prepare_data(
        DataSettings(langs="en-de", train=train, **rest), next(folders)
    )


def test_normalisation_keeps_no_break_spaces():
    assert clean_text("\ufeff a\t\u2028 o\u0308\xa0!\r") == "a ö\xa0!"


def test_each_drop_is_counted_under_its_reason(prepare, aligned):
    good = numbered(3)
    bad = {
        "empty": ("alone", " "),
        "too_long": ("a" * 1001, "b" * 1001),
        "length_ratio": ("A whole sentence that was given no real translation.", "@@"),
        "duplicate": (" sentence  0", "Satz 0"),
        "in_valid": ("valid", "gültig"),
        "in_gate": ("gate", "Tor"),
    }
    data = prepare(
        aligned("train", [*good, *bad.values()]),
        valid=aligned("valid", [bad["in_valid"]]),
        gate=[aligned("gate", [bad["in_gate"]])],
    )
    (report,) = data.report.train
    assert list(data.train[0]) == good
    assert (report.read, report.pairs, report.dropped) == (9, 3, dict.fromkeys(bad, 1))
    assert {e.reason: e.number for e in report.examples} == dict(
        zip(bad, range(4, 10), strict=True)
    )
    assert (report.source_lengths.median, report.target_lengths.max) == (10, 6)
    assert DataReport.model_validate_json(data.report.model_dump_json()) == data.report


def test_rules_can_be_turned_off(prepare, aligned):
    pairs = [("a" * 2000, "b")] * 2
    off = {"max_length": 0, "max_length_ratio": 0, "drop_duplicates": False}
    data = prepare(aligned("a", pairs), valid=aligned("v", numbered(1)), **off)
    assert list(data.train[0]) == pairs


def test_the_length_ratio_is_fair_to_chinese_and_to_short_phrases():
    english = (
        "The international community should strengthen its cooperation on environmental issues."
    )
    pairs = [(english, "国际社会应加强环境合作。"), ("Go.", "Gehen Sie bitte weiter!")]
    assert list(clean_pairs([*pairs, (english, "Ja, genau so.")])) == pairs


def test_validation_and_gate_sets_are_never_filtered(prepare, aligned):
    odd = [("a", ""), ("b", "c"), ("b", "c"), ("d" * 2000, "e")]
    data = prepare(aligned("a", numbered(5)), valid=aligned("v", odd), gate=[aligned("g", odd)])
    assert list(data.valid) == list(data.gates["g"]) == odd


def test_gates_with_the_same_file_name_stay_apart(prepare, aligned, tmp_path):
    (tmp_path / "other").mkdir()
    gates = [aligned("test", numbered(1, 100)), aligned("other/test", numbered(2, 200))]
    data = prepare(aligned("a", numbered(20)), gate=gates)
    assert [len(list(gate)) for gate in data.gates.values()] == [1, 2]


def test_a_shared_pair_stays_in_the_corpus_of_higher_weight(prepare, aligned):
    general, domain = aligned("general", numbered(6)), aligned("domain", numbered(2))
    data = prepare(general, {"path": domain, "weight": 3}, valid=aligned("v", numbered(1, 50)))
    assert [list(corpus) for corpus in data.train] == [numbered(4, 2), numbered(2)]


def test_duplicates_are_found_across_batches_and_partitions(monkeypatch):
    monkeypatch.setattr(spool, "_BATCH_PAIRS", 7)
    monkeypatch.setattr(spool, "_HASHES_IN_MEMORY", 20)
    assert (
        list(clean_pairs(numbered(50) + numbered(80)[::-1]))
        == numbered(50) + numbered(30, 50)[::-1]
    )


def test_the_split_keeps_equal_sources_together_whatever_the_order(prepare, aligned):
    pairs = [(source, f"{target} {n}") for n in range(3) for source, target in numbered(300)]
    data, backwards = prepare(aligned("a", pairs)), prepare(aligned("b", pairs[::-1]))
    assert sorted([*data.train[0], *data.valid]) == sorted(pairs)
    assert dict(data.valid).keys().isdisjoint(dict(data.train[0]))
    assert set(data.valid) == set(backwards.valid)
    assert list(data.gates["valid"]) == list(data.valid)


def test_a_growing_corpus_never_moves_a_trained_pair_into_validation(prepare, aligned, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_PAIRS", 40)
    monkeypatch.setattr(spool, "_BATCH_PAIRS", 100)
    trained, sizes = set(), {}
    for count in (3, 5, 10, 20, 40, 100, 400, 1000, 3000):
        data = prepare(aligned("a", numbered(count)))
        assert trained.isdisjoint(data.valid)
        trained |= set(data.train[0])
        sizes[count] = data.report.valid.pairs
    assert 2 <= sizes[20] <= 4
    assert 10 <= sizes[400] <= 30
    assert sizes[3000] == 40


def test_the_fingerprint_follows_content_not_format(prepare, aligned, write):
    pairs = numbered(40)
    as_json = json.dumps([{"en": f" {s}", "de": t} for s, t in pairs + pairs[:2]])
    fingerprint = prepare(aligned("a", pairs)).report.fingerprint
    assert prepare(write("b.json.gz", as_json)).report.fingerprint == fingerprint
    assert prepare(aligned("a", [*pairs[:-1], ("x", "y")])).report.fingerprint != fingerprint
    one, other = (prepare(aligned("a", pairs), valid=aligned("v", [("x", y)])) for y in "yz")
    assert one.report.fingerprint != other.report.fingerprint


def test_each_corpus_may_have_its_own_encoding_and_columns(prepare, aligned, write):
    legacy = write("a.csv", "x;y\nschön;nice\n".encode("cp1252"))
    source = {"path": str(legacy), "encoding": "cp1252", "columns": ("y", "x")}
    data = prepare(source, valid=aligned("v", [("big", "groß")]))
    assert [*data.train[0], *data.valid] == [("nice", "schön"), ("big", "groß")]


def test_nothing_to_train_on_says_why(prepare, aligned):
    same = aligned("a", numbered(5))
    with pytest.raises(UserError, match=r"Nothing is left.*5 also in the validation set"):
        prepare(same, valid=same)
    with pytest.raises(UserError, match=r"Nothing is left.*1 with an empty side"):
        prepare(same, aligned("b", [("x", "")]))
    with pytest.raises(UserError, match="holds no pairs"):
        prepare(same, valid=aligned("v", []))
