import json
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from click.testing import CliRunner

from keras_transformer import read_corpus
from keras_transformer.cli.line_stream import available_lines
from keras_transformer.cli.main import main
from keras_transformer.exporting.saved_model import load_shortlist
from keras_transformer_serving.server import Server
from tests.commands import COMMAND, run_command


@pytest.fixture(scope="module")
def pairs(demo_corpus):
    return list(read_corpus(demo_corpus / "test", "en-de"))


def invoke(*arguments, status=0):
    """Runs a command in this process, which spares importing TensorFlow again."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_translate_keeps_lines_aligned_past_refused_ones(trained_home, pairs):
    (first, first_target), (second, second_target) = pairs[:2]
    text = f"\ufeff{first}\r\n\n".encode() + b"caf\xe9\n" + b"a" * 300_000 + f"\n{second}".encode()
    done = run_command("translate", trained_home, stdin=text, status=1)
    assert done.stdout == f"{first_target}\n\n\n\n{second_target}\n"
    assert done.stderr.splitlines() == [
        "Line 3 is not valid UTF-8 (invalid_utf8).",
        "Line 4 is too long (too_long).",
    ]


def test_translate_answers_each_line_of_a_slow_pipe(trained_home, pairs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "translate", trained_home], **pipes) as process:
        for source, target in pairs[:2]:
            print(source, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{target}\n"
    assert process.returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_only_a_line_feed_ends_an_input_line(tmp_path, encoding):
    (tmp_path / "input").write_bytes("é\rb\x0cc\r\n\nlast".encode(encoding))
    with available_lines(str(tmp_path / "input"), encoding) as batches:
        assert list(batches) == [["é\rb\x0cc", "", "last"]]


def test_nbest_lines_have_number_score_and_text(trained_home, pairs, tmp_path):
    (tmp_path / "input").write_text(f"{pairs[0][0]}\n{pairs[1][0]}\n")
    options = ("--nbest", 2, "--beam", 5, "--length-penalty", 1)
    output = invoke("translate", trained_home, tmp_path / "input", *options).stdout
    rows = [line.split("\t") for line in output.splitlines()]
    assert [row[0] for row in rows] == ["1", "1", "2", "2"]
    assert rows[0][2] == pairs[0][1]
    assert 0 > float(rows[0][1]) > float(rows[1][1])


def test_a_server_gives_the_same_lines_over_either_protocol(trained_home, pairs, tmp_path):
    path = tmp_path / "input"
    path.write_bytes(f"{pairs[0][0]} {pairs[1][0]}\n\n<b>{{x}}</b> 🙂\n".encode() + b"\xff\n")
    local = invoke("translate", trained_home, path, status=1)
    assert local.stdout.startswith(f"{pairs[0][1]} {pairs[1][1]}\n\n<b>{{x}}</b> 🙂\n")
    with Server(trained_home) as server:
        for url in (server.rest_url, server.grpc_url):
            assert invoke("translate", "--server", url, path, status=1).stdout == local.stdout


def test_versions_can_be_listed_rolled_back_and_pruned(trained_home, tmp_path):
    for number in range(1, 5):
        shutil.copytree(trained_home / "serving/1", tmp_path / f"serving/{number}")
    assert "version 3 is live" in invoke("rollback", tmp_path).stdout
    assert invoke("prune", tmp_path).stdout == "Deleted versions: 1.\n"
    listed = json.loads(invoke("versions", tmp_path, "--json").stdout)
    assert [(row["version"], row["state"]) for row in listed] == [
        (2, "earlier"),
        (3, "live"),
        (4, "rolled back"),
    ]
    assert "(valid)" in invoke("versions", tmp_path).stdout.splitlines()[2]


def test_evaluating_a_model_equals_evaluating_its_output(trained_home, demo_corpus, tmp_path):
    direct = json.loads(
        invoke("evaluate", trained_home, "--test", demo_corpus / "test", "--json").stdout
    )
    output = invoke("translate", trained_home, demo_corpus / "test.en").stdout
    (tmp_path / "hyp").write_text(unicodedata.normalize("NFD", output) + "\n")
    reference = demo_corpus / "test.de"
    files = (
        "evaluate",
        "--langs",
        "en-de",
        "--json",
        "--hyp",
        tmp_path / "hyp",
        "--ref",
        reference,
    )
    assert json.loads(invoke(*files).stdout) == direct
    assert direct["bleu"] > 85
    assert "nrefs:2" in json.loads(invoke(*files, reference).stdout)["signature"]
    compared = json.loads(invoke(*files, "--baseline", demo_corpus / "test.en").stdout)
    assert compared["bleu_p_value"] < 0.01
    assert compared["baseline"]["bleu"] < 5
    assert "has 200 lines, but" in invoke(*files, demo_corpus / "valid.de", status=2).stderr


def test_score_prefers_the_right_translation(trained_home, pairs, tmp_path):
    (source, right), (_, wrong) = pairs[:2]
    (tmp_path / "pairs.tsv").write_text(f"en\tde\n{source}\t{right}\n{source}\t{wrong}\n")
    good, bad = map(
        json.loads, invoke("score", trained_home, tmp_path / "pairs.tsv").stdout.splitlines()
    )
    assert 0 > good["log_probability"] > bad["log_probability"] + 5


def test_attention_draws_every_layer_and_head_with_text_as_text(trained_home, tmp_path):
    invoke("attention", trained_home, r"The dog $\x$ sleeps.", "-o", tmp_path / "maps.svg")
    picture = (tmp_path / "maps.svg").read_text()
    assert all(f"layer {n}, head {h}" in picture for n in (1, 2) for h in (1, 2, 3, 4))
    assert ">▁dog<" in picture


def test_export_changes_the_search_defaults_and_not_the_weights(trained_home, pairs, tmp_path):
    invoke("export", trained_home, "--out", tmp_path / "1", "--beam", 1)
    old, new = (
        json.loads((path / "1" / "assets.extra" / "model.json").read_text())
        for path in (trained_home / "serving", tmp_path)
    )
    assert (new["weights_id"], new["decode"]["beam_size"]) == (old["weights_id"], 1)
    assert old["shortcuts"]["shortlist"]
    assert new["shortcuts"] == {"margin": 0, "shortlist": False}
    np.testing.assert_equal(
        *(load_shortlist(x / "1") for x in (tmp_path, trained_home / "serving"))
    )


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["translate", "no-model", __file__], "no-model does not exist"),
        (["translate", "no-model", "no-file"], "no-file does not exist"),
        (["translate", "model", "--beam", "99"], "--beam"),
        (["evaluate", "model"], "--test"),
        (["versions", "no-home"], "no-home has no versions"),
    ],
)
def test_a_mistake_is_one_line(arguments, named):
    [line] = invoke(*arguments, status=2).stderr.splitlines()
    assert named in line


def test_help_and_data_commands_do_not_load_tensorflow(demo_corpus):
    program = (
        "import sys; from keras_transformer.cli.main import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "main(['data', 'check', sys.argv[1], '--langs', 'en-de'], standalone_mode=False)\n"
        "assert 'tensorflow' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, demo_corpus / "test"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
