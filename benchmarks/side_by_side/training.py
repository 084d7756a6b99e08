"""Real target tokens a second, on the same batches."""

import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

import keras_transformer as kt
from benchmarks.side_by_side.contest import CORES, Worker, ratio
from keras_transformer.config import preset_values
from keras_transformer.cores import fastest_environment
from keras_transformer.training.hardware import best_precision

PIECES = 8000
BATCH_TOKENS = {"tiny": 4096, "base": 2048}  # all entrants stay in memory together
STEPS_A_ROUND = {"tiny": 6, "base": 1}


def entrants(preset: str) -> dict[str, list[Worker]]:
    model = {"preset": preset, "shape": preset_values(preset)["model"], "pieces": PIECES}
    precisions = {"float32", best_precision()}
    return {
        "OpenNMT-tf": [
            Worker(
                "opennmt_training",
                f"oneDNN {one_dnn}, {threads} threads an op",
                {"TF_ENABLE_ONEDNN_OPTS": one_dnn, "TF_NUM_INTRAOP_THREADS": threads},
                **model,
            )
            for one_dnn, threads in ((0, CORES), (1, CORES), (1, 1))
        ],
        "PyTorch": [
            Worker("pytorch_training", precision, bfloat16=precision == "bfloat16", **model)
            for precision in precisions
        ],
        "model.fit": [Worker("ours_training", "TensorFlow's defaults", **model)],
        "model.fit, tuned": [
            Worker("ours_training", "as the commands", fastest_environment(True), **model)
        ],
    }


def _fastest_of(workers: Sequence[Worker], batches: list[Any]) -> Worker:
    """Warms each worker up, and stops it as soon as another has beaten it."""
    timed: dict[Worker, float] = {}
    for worker in workers:
        worker(batches=[[ids[:8] for ids in batches[0]]] * 2)
        timed[worker] = worker(batches=batches).seconds
        for slower in sorted(timed, key=timed.__getitem__)[1:]:
            slower.stop()
    return min(timed, key=timed.__getitem__)


def pipeline_rates(preset: str, arguments: Sequence[str], rounds: int) -> list[float]:
    """The speeds that `pipeline run` reports, after a first checkpoint that includes warming up."""
    settings = {"vocab.size": PIECES, "train.batch_tokens": BATCH_TOKENS[preset]}
    settings |= {"train.checkpoint_steps": STEPS_A_ROUND[preset], "train.bleu_sentences": 0}
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "keras_transformer", "pipeline", "run", *arguments]
        command += ["--preset", preset, "--out", home]
        command += [part for key, x in settings.items() for part in ("--set", f"{key}={x}")]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            found = (re.search(r"perplexity.* ([\d,]+) tokens/s", line) for line in process.stderr)
            rates = (float(match[1].replace(",", "")) for match in found if match)
            result = [next(rates) for _ in range(rounds + 1)]
            process.kill()
    return result[1:]


def compare(preset: str, corpus: Any, arguments: Sequence[str], rounds: int) -> None:
    steps = STEPS_A_ROUND[preset]
    dataset = kt.make_dataset(corpus, kt.Vocabulary.learn(corpus, PIECES), BATCH_TOKENS[preset])
    batches = [
        [ids.numpy().tolist() for ids in tf.nest.flatten(batch)]
        for batch in dataset.take(steps * (rounds + 1))
    ]
    first, *shares = (batches[start : start + steps] for start in range(0, len(batches), steps))

    with contextlib.ExitStack() as stack:
        chosen = {
            name: stack.enter_context(_fastest_of(workers, first))
            for name, workers in entrants(preset).items()
        }
        rates: dict[str, list[float]] = {name: [] for name in chosen}
        notes = {}
        for share in shares:
            tokens = sum(piece > 0 for *_, labels in share for row in labels for piece in row)
            for name, worker in chosen.items():
                answer = worker(batches=share)
                rates[name].append(tokens / answer.seconds)
                notes[name] = f"{answer.mib:6,.0f} MiB  {worker.label}"
    rates["pipeline run"] = pipeline_rates(preset, arguments, rounds)

    best = max(("OpenNMT-tf", "PyTorch"), key=lambda name: statistics.median(rates[name]))
    print(f"\nTraining {preset}: target tokens a second, and against {best}")
    for name, values in rates.items():
        figures = f"{statistics.median(values):7,.0f}  {ratio(values, rates[best])}"
        print(f"  {name:18}{figures}  {notes.get(name, '')}", flush=True)
