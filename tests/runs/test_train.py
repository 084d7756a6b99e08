"""`train` as users run it, with a model too small to learn anything."""

import json
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_transformer import Vocabulary
from tests.commands import COMMAND, assignments, outputs_of, run_command, start_workers

STEPS = 90


def arguments(corpus, home, **settings):
    smallest = {
        "model_encoder_layers": 1,
        "model_decoder_layers": 1,
        "model_d_model": 16,
        "model_d_ff": 16,
        "vocab_size": 400,
        "decode_extra_length": 2,
        "gate_min_bleu": 0,
        "train_steps": STEPS,
        "train_checkpoint_steps": 10,
        "train_bleu_sentences": 0,
        "train_batch_tokens": 300,
        "train_device_tokens": 200,
        "train_warmup_steps": 10,
        "train_join_until": 0.85,
        "train_reverse_until": 0.6,
    }
    data = ["--train", corpus / "test", "--valid", corpus / "valid", "--langs", "en-de"]
    return list(map(str, ["train", *data, "--out", home, *assignments(**smallest | settings)]))


def the(home, pattern):
    [path] = home.glob(pattern)
    return path


def saved_state(home):
    state = dict(np.load(the(home, "runs/*/checkpoints/resume.npz")))
    return json.loads(state.pop("progress").item()), state


def weights_id(home, version=1):
    return json.loads((home / f"serving/{version}/assets.extra/model.json").read_text())[
        "weights_id"
    ]


def started_until(command, text):
    process = subprocess.Popen([*COMMAND, *command], stderr=subprocess.PIPE, text=True)
    assert any(line.startswith(text) for line in process.stderr)
    return process


@pytest.fixture(scope="module")
def unbroken(demo_corpus, tmp_path_factory):
    home = tmp_path_factory.mktemp("unbroken")
    return home, run_command(*arguments(demo_corpus, home))


def test_a_run_ends_with_its_score_its_model_and_what_to_type_next(unbroken):
    home, done = unbroken
    assert "valid: BLEU " in done.stdout
    assert f"Model: {home}/serving/1\n" in done.stdout
    assert f"keras-transformer serve {home}\n" in done.stderr
    assert "tokens/s" in done.stderr
    assert "absl" not in done.stderr
    assert "absl" in (home / "run.log").read_text()


def test_a_run_survives_kills_signals_a_rival_and_a_full_disk(demo_corpus, unbroken, tmp_path):
    command = arguments(demo_corpus, tmp_path)
    with started_until(command, "Step 20:") as process:
        time.sleep(0.01)  # into the writing of a checkpoint, or just past it
        process.kill()

    with started_until(command, "Step 40:") as process:
        process.send_signal(signal.SIGSTOP)
        assert "Another process is already training" in run_command(*command, status=2).stderr
        process.terminate()
        process.send_signal(signal.SIGCONT)
        farewell = process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM
    before = saved_state(tmp_path)
    assert f"Stopped at step {before[0]['step']} and saved" in farewell
    assert 40 <= before[0]["step"] < STEPS

    def leave_no_room_for_a_checkpoint():
        size = the(tmp_path, "runs/*/checkpoints/resume.npz").stat().st_size - 1000
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    done = run_command(*command, status=1, preexec_fn=leave_no_room_for_a_checkpoint)
    assert "Could not write" in done.stderr.splitlines()[-1]
    np.testing.assert_equal(saved_state(tmp_path), before)
    assert not list(tmp_path.rglob("*.partial"))

    run_command(*command)
    np.testing.assert_equal(saved_state(tmp_path)[1], saved_state(unbroken[0])[1])
    assert weights_id(tmp_path) == weights_id(unbroken[0])


def test_a_larger_budget_continues_and_the_default_gate_refuses(demo_corpus, unbroken, tmp_path):
    home = shutil.copytree(unbroken[0], tmp_path / "home")
    shutil.rmtree(home / "serving")
    # Nothing beats copying the source when the source is the reference.
    for language in ("en", "de"):
        shutil.copy(demo_corpus / "valid.de", tmp_path / f"copies.{language}")
    command = arguments(demo_corpus, home, train_steps=STEPS + 3, gate_min_bleu=None)
    done = run_command(*command, "--gate", tmp_path / "copies", status=3)
    assert f"Resuming at step {STEPS}." in done.stderr
    assert "no better than copying the source" in done.stderr.splitlines()[-1]
    assert saved_state(home)[0]["step"] == STEPS + 3
    assert not (home / "serving").exists()
    assert "was not pushed" in (home / "report.html").read_text()


def test_fine_tuning_on_two_workers_keeps_the_vocabulary_and_the_skill(
    demo_corpus, trained_home, tmp_path
):
    command = arguments(
        demo_corpus, tmp_path, train_steps=12, train_peak_rate=1e-4, gate_min_bleu=80
    )
    chief, other = outputs_of(start_workers([*COMMAND, *command, "--init-from", trained_home]))
    assert "2 devices" in chief
    assert "Pushed version 1" in chief
    assert "Step 10:" not in other
    assert len(list(tmp_path.glob("runs/*/tensorboard/*"))) == 1
    assert weights_id(tmp_path) != weights_id(trained_home)
    old, new = (Vocabulary.load(h / "serving/1/assets.extra") for h in (trained_home, tmp_path))
    assert new.model_proto == old.model_proto


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--train", "absent"], "absent"),
        (["--set", "train.stepz=3"], "train.stepz"),
        (["--set", "vocab.size=280"], "vocab.size"),
        (["--weight", "1", "--weight", "2"], "--weight"),
    ],
)
def test_a_mistake_stops_the_run_before_any_training(demo_corpus, tmp_path, change, named):
    done = run_command(*arguments(demo_corpus, tmp_path), *change, status=2)
    assert named in done.stderr.splitlines()[-1]
    assert not list(tmp_path.rglob("checkpoints"))


def test_tensorboard_gets_scalars_and_samples(trained_home):
    events = EventAccumulator(str(the(trained_home, "runs/*/tensorboard"))).Reload()
    assert [event.step for event in events.Tensors("valid/bleu")] == [100, 200, 300, 400]
    assert {"train/loss", "valid/loss", "valid/perplexity"} < set(events.Tags()["tensors"])
    assert b"translation: " in events.Tensors("valid/samples")[-1].tensor_proto.string_val[0]
