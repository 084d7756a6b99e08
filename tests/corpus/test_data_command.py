import json

from click.testing import CliRunner

from keras_transformer.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, ["data", *map(str, arguments), "--langs", "en-de"])


def test_show_prints_one_json_line_a_pair(write):
    path = write("a.csv", 'x,y\n"schön\u2028\n",nice\n'.encode("utf-16"))
    result = run("show", path, "--encoding", "utf-16", "--columns", "y,x")
    printed = list(map(json.loads, result.stdout.splitlines()))
    assert printed == [{"source": "nice", "target": "schön\u2028\n"}]


def test_check_says_what_would_be_dropped(aligned):
    first = aligned("a", [("a", "b"), ("a", "b"), ("c", "")])
    second = aligned("b", [("d", "e"), ("v", "w")])
    arguments = "check", first, second, "--valid", aligned("v", [("v", "w")])
    summary = run(*arguments).stdout
    assert "1 of 3 pairs kept\n  left out: 1 with an empty side, 1 duplicated" in summary
    assert "pair 2, also in the validation set: 'v' -> 'w'" in summary
    assert [c["read"] for c in json.loads(run(*arguments, "--json").stdout)["train"]] == [3, 2]


def test_a_mistake_is_one_line_and_status_2(tmp_path):
    result = run("check", tmp_path / "a.tsv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr == f"Error: {tmp_path / 'a.tsv'} does not exist.\n"
