"""Sentences a second and latency, with the same weights in every runtime."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import keras_transformer as kt
from benchmarks.side_by_side.contest import CORES, Worker, fastest, ratio
from keras_transformer.cores import fastest_environment
from keras_transformer.exporting.ctranslate2_model import export_ctranslate2

SINGLE_SENTENCES = 12
_TRIAL_LINES = 128  # on which a peer's settings are chosen
_RATIOS = [
    ("exact", "CTranslate2 float32"),
    ("default", "CTranslate2 float32"),
    ("default", "CTranslate2 int8"),
    ("default", "CTranslate2 int8, our shortlist"),
    ("default", "OpenNMT-tf"),
]


class Entrant(NamedTuple):
    workers: list[Worker]  # one for each setting to try
    options: dict[str, Any]


@contextlib.contextmanager
def entrants(model: str, **forced: int) -> Iterator[dict[str, Entrant]]:
    """`forced` goes to CTranslate2's search, and leaves out OpenNMT-tf."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        converted = f"{scratch}/ctranslate2"
        export_ctranslate2(model, converted)

        def ctranslate2(precision: str) -> list[Worker]:
            return [
                Worker(
                    "ctranslate2_translating",
                    f"{workers} x {CORES // workers} threads, batches of {batch}",
                    model=converted,
                    compute_type=precision,
                    inter_threads=workers,
                    intra_threads=CORES // workers,
                    batch=batch,
                )
                for workers, batch in ((CORES, 32), (CORES, 64), (1, 64))
            ]

        int8 = ctranslate2("int8")
        ours = [
            Worker("ours_translating", "as the commands", fastest_environment(False), model=model),
            Worker("ours_translating", "TensorFlow's defaults", model=model),
        ]
        found = {
            "exact": Entrant(ours, {"exact": True}),
            "default": Entrant(ours, {}),
            "CTranslate2 float32": Entrant(ctranslate2("float32"), forced),
            "CTranslate2 int8": Entrant(int8, forced),
        }
        if Path(converted, "vmap.txt").exists():
            found["CTranslate2 int8, our shortlist"] = Entrant(int8, {"use_vmap": True, **forced})
        if not forced:
            found["OpenNMT-tf"] = Entrant(_opennmt(model, scratch, converted), {})
        for workers, options in found.values():
            for worker in workers:
                stack.enter_context(worker)(calls=[["Warm up."] * 2] * 2, **options)
        yield found


def _opennmt(model: str, scratch: str, converted: str) -> list[Worker]:
    loaded, _ = kt.load_model(model)
    positions = loaded.positions(np.arange(loaded.settings.max_positions))
    np.savez(f"{scratch}/weights.npz", positions=positions, **loaded.weight_values())
    worker = Worker(
        "opennmt_translating",
        "oneDNN, batches of 32",
        {"TF_ENABLE_ONEDNN_OPTS": 1},
        shape=loaded.settings.model_dump(),
        weights=f"{scratch}/weights.npz",
        vocabulary=f"{converted}/vocabulary.model",
        batch=32,
    )
    return [worker]


def race(
    title: str,
    field: Mapping[str, Entrant],
    pairs: Sequence[tuple[str, str]],
    langs: str | None,
    rounds: int,
    singly: bool = False,
) -> None:
    """Prints each entrant's speed, and its BLEU if `langs` is given."""
    sources, references = zip(*pairs, strict=True)
    calls = [[line] for line in sources] if singly else [sources]
    trial = calls[:4] if singly else [sources[:_TRIAL_LINES]]
    chosen = {
        name: fastest(workers, calls=trial, **options) for name, (workers, options) in field.items()
    }
    rates: dict[str, list[float]] = {name: [] for name in field}
    answers = {}
    for _ in range(rounds):
        for name, worker in chosen.items():
            answers[name] = worker(calls=calls, **field[name].options)
            rates[name].append(len(sources) / answers[name].seconds)

    print(f"\n{title}, {len(sources):,} lines")
    for name, answer in answers.items():
        rate = statistics.median(rates[name])
        figures = f"{1000 / rate:7.1f} ms" if singly else f"{rate:7.1f} lines/s"
        if langs:
            figures += (
                f"  BLEU {kt.score_translations(answer.result, [references], langs).bleu:.2f}"
            )
        print(f"  {name:32}{figures}  {answer.mib:6,.0f} MiB  {chosen[name].label}")
    for ours, theirs in _RATIOS:
        if theirs in rates:
            print(f"  {ours} against {theirs}: {ratio(rates[ours], rates[theirs])}", flush=True)


def compare(
    model: str,
    tests: Mapping[str, Sequence[tuple[str, str]]],
    langs: str | None,
    rounds: int,
    **forced: int,
) -> None:
    with entrants(model, **forced) as field:
        for name, pairs in tests.items():
            race(f"{model} on {name}", field, pairs, langs, rounds)
        field.pop("OpenNMT-tf", None)
        for name, pairs in tests.items():
            title = f"{model} on {name}, one sentence at a time"
            race(title, field, pairs[:SINGLE_SENTENCES], None, rounds, singly=True)
