"""`pipeline run` as a process, and beside `train`."""

import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from tests.commands import COMMAND, run_command
from tests.pipeline.support import copy_corpus, tiny_flags, weights_id


def invoke(*arguments):
    return CliRunner(env={"KERAS_TRANSFORMER_VERBOSE": "1"}).invoke(main, list(map(str, arguments)))


def test_train_finishes_a_stopped_run_with_the_weights_it_would_reach_alone(demo_corpus, tmp_path):
    first = copy_corpus(demo_corpus / "train", tmp_path / "first", slice(700))
    second = copy_corpus(demo_corpus / "train", tmp_path / "second", slice(700, 1000))
    arguments = [
        *("--train", first, "--train", second, "--weight", 1, "--weight", 2.5),
        *("--preset", "tiny"),  # or the rate would follow the clock
        *tiny_flags(model_dropout=0.1, train_cpu_devices=2, train_checkpoint_steps=5),
    ]
    home, alone = tmp_path / "home", tmp_path / "alone"
    endless = ["pipeline", "run", *arguments, "--set", "train.minutes=10", "--out", home]
    with subprocess.Popen([*COMMAND, *map(str, endless)], stderr=subprocess.PIPE, text=True) as run:
        try:
            lines = iter(run.stderr)
            assert next(line for line in lines if line.startswith("[StatisticsGen] starting"))
            rival = run_command(*endless, status=2)
            assert next(line for line in lines if line.startswith("Training")).endswith(
                "devices.\n"
            )
            assert next(line for line in lines if line.startswith("Step 5:"))
        finally:
            run.send_signal(signal.SIGTERM)
        last_line = list(lines)[-1]
    assert run.returncode == 128 + signal.SIGTERM
    assert "Another process is already training" in rival.stderr
    stopped = int(last_line.removeprefix("Error: Stopped at step ").split()[0])

    budget = ("--set", f"train.steps={stopped + 3}")
    resumed = run_command("train", *arguments, *budget, "--out", home)
    assert f"Resuming at step {stopped}." in resumed.stderr
    run_command("train", *arguments, *budget, "--out", alone)
    assert weights_id(home / "serving/1") == weights_id(alone / "serving/1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train", "missing"], "missing.en and missing.de do not exist"),
        (["--train", "uneven"], "uneven.en has 2 lines but uneven.de has 1"),
        (["--train", "file://{here}/uneven"], "file://{here}/uneven.en has 2 lines"),
        (["--train", "nowhere://me:secret@host/train"], "cannot open nowhere://host/train."),
        (["--train", "fine", "--set", "train.step=1"], "did you mean train.steps?"),
        (["--train", "fine", "--beam", "direct_num_workers=many"], "--direct_num_workers"),
        (["--train", "fine", "--out", "home [1]"], "a path with brackets"),
        # These two are raised inside components.
        (["--train", "fine", "--beam", "runner=Jogger"], "Unexpected pipeline runner: Jogger"),
        (["--train", "fine", "--set", "vocab.size=270"], "vocab.size is 270, but this corpus"),
    ],
)
def test_a_mistake_is_one_sentence(flags, message, demo_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_corpus(demo_corpus / "train", tmp_path / "fine", slice(100))
    (tmp_path / "uneven.en").write_text("One.\nTwo.\n")
    (tmp_path / "uneven.de").write_text("Eins.\n")
    flags = [flag.format(here=tmp_path) for flag in flags]
    result = invoke("pipeline", "run", "--langs", "en-de", "--out", "home", *flags)
    assert result.exit_code == 2, result.exception
    last_line = result.stderr.splitlines()[-1]
    assert last_line.startswith("Error: ")
    assert message.format(here=tmp_path) in last_line
    assert "[Trainer]" not in result.stderr


def test_without_tfx_it_points_to_train(monkeypatch):
    monkeypatch.setitem(sys.modules, "tfx", None)
    result = invoke("pipeline", "run", "--out", "unused")
    assert result.exit_code == 2
    assert "TFX is not installed" in result.stderr
