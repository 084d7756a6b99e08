import subprocess
import sys

import pytest

from keras_transformer.corpus import CorpusSource, read_corpus, read_lines
from keras_transformer.errors import UserError

PAIRS = [("One.", "Eins."), ("Two.", "Zwei.")]


@pytest.mark.parametrize("ending", ["", ".gz", ".bz2", ".xz", ".zst", ".txt"])
def test_a_prefix_finds_both_sides_and_can_be_read_twice(write, tmp_path, ending):
    write(f"a.de-en.en{ending}", "One.\nTwo.\n")
    write("a.de-en.de", "Eins.\nZwei.\n")
    write("a.de-en.tok.en", "Another corpus.\n")
    corpus = read_corpus(tmp_path / "a.de-en", "en-de")
    assert list(corpus) == list(corpus) == PAIRS


def test_a_template_names_files_that_share_no_prefix(write, tmp_path):
    write("en_news", "One.\nTwo.\n")
    write("pt-BR_news", "Um.\nDois.\n")
    assert list(read_corpus(tmp_path / "{lang}_news", "en:pt-BR"))[1] == ("Two.", "Dois.")


@pytest.mark.parametrize(
    "text", ["\ufeffOne.\nTwo.\n", "One.\r\nTwo.\r\n", "One.\nTwo.", "One.\nTwo.\n\n \n"]
)
def test_how_one_side_was_saved_changes_nothing(aligned, write, text):
    prefix = aligned("a", PAIRS)
    write("a.en", text)
    assert list(read_corpus(prefix, "en-de")) == PAIRS


@pytest.mark.parametrize("mark", ["\u2028", "\x85", "\r", "\t", '"', "\f", "\x1c"])
def test_only_lf_ends_a_line(aligned, mark):
    pairs = [(f"a{mark}b", "c"), ("", "e"), ("f", "g")]
    assert list(read_corpus(aligned("a", pairs), "en-de")) == pairs


def test_unequal_files_give_both_counts(aligned, write):
    prefix = aligned("a", PAIRS)
    write("a.de", "Eins.\nZwei.\n\nVier.\n")
    with pytest.raises(UserError, match=r"a\.en has 2 lines but .*a\.de has 4"):
        list(read_corpus(prefix, "en-de"))


@pytest.mark.parametrize("name", ["a.de", "a.de.gz"])
@pytest.mark.parametrize("line", [1, 3, 5000])
def test_undecodable_bytes_name_their_line_and_an_encoding_reads_them(write, name, line):
    path = write(name, b"gut\n" * (line - 1) + "schön\ngut\n".encode("cp1252"))
    with pytest.raises(UserError, match=f"{name}, line {line} is not utf-8"):
        list(read_lines(path))
    assert list(read_lines(path, "cp1252"))[line - 1] == "schön"


def test_utf16_is_split_by_characters_not_bytes(write):
    path = write("a.zh", "上\r\n下\r\n".encode("utf-16"))  # U+4E0A holds the byte of LF
    assert list(read_lines(path, "utf-16")) == ["上", "下"]


@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("damage", [lambda b: b[:-20], lambda b: b[:12] + b"\xff" * 40 + b[52:]])
def test_a_damaged_archive_is_named(write, ending, damage):
    path = write(f"a.en{ending}", "".join(f"line {n}\n" for n in range(500)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=r"a\.en"):
        list(read_lines(path))


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ([], "a", r"a\.en and .*a\.de do not exist"),
        ([], "a.tsv", r"a\.tsv does not exist"),
        (["a.en"], "a", r"a\.de does not exist"),
        (["a.en", "a.de"], "a.en", "give the prefix"),
        (["a.en", "a.en.gz", "a.de"], "a", r"Both .*a\.en and .*a\.en\.gz"),
        ([], "", "is a folder"),
    ],
)
def test_wrong_paths_fail_at_the_call(write, tmp_path, files, given, message):
    for name in files:
        write(name, "x\n")
    with pytest.raises(UserError, match=message):
        read_corpus(tmp_path / given, "en-de")


def test_an_unknown_encoding_fails_at_the_call(aligned):
    with pytest.raises(UserError, match="'ansi9' is not an encoding"):
        read_corpus(aligned("a", PAIRS), "en-de", encoding="ansi9")


def test_a_local_file_is_held_to_its_hash(write):
    source = CorpusSource(path=str(write("a.tsv", "a\tb\n")), sha256="0" * 64)
    with pytest.raises(UserError, match="has SHA-256"):
        read_corpus(source, "en-de")


def test_importing_corpora_loads_no_heavy_library():
    heavy = {"tensorflow", "keras", "pyarrow", "tensorflow_datasets", "translate"}
    code = f"import sys, keras_transformer.corpus; print(set(sys.modules) & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
