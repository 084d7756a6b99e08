"""Reads, cleans and splits all the corpora of a run, once."""

import hashlib
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from keras_transformer.console import progress
from keras_transformer.corpus.cleaning import Fate
from keras_transformer.corpus.holdout import hold_out
from keras_transformer.corpus.pairs import Corpus, Pair
from keras_transformer.corpus.report import (
    REASONS,
    DataReport,
    DroppedPair,
    Lengths,
    SetReport,
    TrainReport,
    counted,
)
from keras_transformer.corpus.settings import CleaningSettings, DataSettings
from keras_transformer.corpus.sources import read_corpus
from keras_transformer.corpus.spool import Spool, parse_line, read_spooled
from keras_transformer.errors import RunError, UserError
from keras_transformer.langs import Langs

_EXAMPLES_PER_REASON = 3
_EXAMPLE_CHARACTERS = 120
_PAIRS_BETWEEN_UPDATES = 50_000


@dataclass(frozen=True)
class PreparedData:
    """Normalised text in a scratch directory. Only `train` has been filtered."""

    langs: Langs
    train: list[Corpus]
    valid: Corpus
    gates: dict[str, Corpus]
    report: DataReport


def clean_pairs(pairs: Iterable[Pair], settings: CleaningSettings | None = None) -> Iterator[Pair]:
    """Normalises pairs and drops the empty, over-long, lopsided and repeated ones.

    The input is read to its end, through a temporary file, before the first pair comes out.
    """
    settings = settings or CleaningSettings()
    with tempfile.TemporaryDirectory() as scratch:
        spool = Spool(Path(scratch, "spool"))
        span = spool.add(pairs, settings)
        if settings.drop_duplicates:
            spool.mark_duplicates([span])
        yield from map(parse_line, itertools.compress(spool.lines(), spool.fates == Fate.KEPT))


def prepare_data(settings: DataSettings, directory: Path) -> PreparedData:
    """Writes a run's training, validation and gate sets into a local `directory`."""
    if not settings.train:
        raise UserError("data.train names no corpus; give one with --train.")
    read = partial(
        read_corpus, langs=settings.langs, encoding=settings.encoding, columns=settings.columns
    )
    train = [read(source) for source in settings.train]
    valid = read(settings.valid) if settings.valid else None
    gates = [read(source) for source in dict.fromkeys(settings.gate)]
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            return _Preparation(settings, Path(directory), Path(scratch)).run(train, valid, gates)
    except OSError as error:
        raise RunError(f"Could not write to {directory}: {error.strerror or error}.") from error


class _Preparation:
    def __init__(self, settings: DataSettings, directory: Path, scratch: Path) -> None:
        self._settings, self._directory = settings, directory
        self._langs = Langs.parse(settings.langs)
        self._spool = Spool(scratch / "spool")

    def run(self, train: list[Corpus], valid: Corpus | None, gates: list[Corpus]) -> PreparedData:
        # The small sets come first, so that a fault in one shows before the long read.
        valid_span = self._add(valid, None) if valid else None
        gate_spans = [self._add(gate, None) for gate in gates]
        train_spans = [self._add(corpus, self._settings) for corpus in train]
        all_train = range(train_spans[0].start, train_spans[-1].stop)
        self._filter(train_spans, all_train, valid_span, gate_spans)

        trained = [
            self._write_train(f"train-{index}", corpus.name, span)
            for index, (corpus, span) in enumerate(zip(train, train_spans, strict=True))
        ]
        train_reports = [report for _, report in trained]
        _require_training_pairs(train_reports)
        if valid and valid_span:
            validation = self._write("valid", valid.name, valid_span, Fate.KEPT)
        else:
            validation = self._write("valid", "held out", all_train, Fate.HELD_OUT)
        gated = [
            self._write(f"gate-{index}", name, span, Fate.KEPT)
            for index, (name, span) in enumerate(zip(_short_names(gates), gate_spans, strict=True))
        ]

        hashes = [report.sha256 for report in (*train_reports, validation[1])]
        report = DataReport(
            langs=str(self._langs),
            fingerprint=hashlib.sha256(" ".join(hashes).encode()).hexdigest(),
            train=train_reports,
            valid=validation[1],
            gates=[r for _, r in gated] or [validation[1].model_copy(update={"name": "valid"})],
        )
        return PreparedData(
            langs=self._langs,
            train=[corpus for corpus, _ in trained],
            valid=validation[0],
            gates={corpus.name: corpus for corpus, _ in gated} or {"valid": validation[0]},
            report=report,
        )

    def _add(self, corpus: Corpus, cleaning: CleaningSettings | None) -> range:
        return self._spool.add(_with_progress(corpus), cleaning)

    def _filter(
        self, spans: list[range], all_train: range, valid: range | None, gates: list[range]
    ) -> None:
        spool = self._spool
        if self._settings.drop_duplicates:
            # A pair that stands in two corpora stays in the one that the user weighted higher.
            weighted = zip(spans, self._settings.train, strict=True)
            spool.mark_duplicates([s for s, _ in sorted(weighted, key=lambda x: -x[1].weight)])
        if valid:
            spool.mark(Fate.IN_VALID, spool.pair_hashes(valid), all_train)
        else:
            hold_out(spool, all_train)
        for gate in gates:
            spool.mark(Fate.IN_GATE, spool.pair_hashes(gate), all_train)

    def _write(self, stem: str, name: str, span: range, fate: Fate) -> tuple[Corpus, SetReport]:
        """Saves the pairs in `span` that met `fate`."""
        path, digest = self._directory / f"{stem}.tsv", hashlib.sha256()
        lengths = Counter[int](), Counter[int]()
        lines = itertools.islice(self._spool.lines(), span.start, None)
        with path.open("wb") as file:
            for _, facts, fates in self._spool.batches(span):
                chosen = fates == fate
                batch = list(itertools.islice(lines, len(fates)))
                block = b"".join(itertools.compress(batch, chosen.tolist()))
                file.write(block)
                digest.update(block)
                for counts, side in zip(lengths, facts["lengths"][chosen].T, strict=True):
                    counts.update(side.tolist())
        report = SetReport(
            name=name,
            pairs=lengths[0].total(),
            sha256=digest.hexdigest(),
            source_lengths=Lengths.from_counts(lengths[0]),
            target_lengths=Lengths.from_counts(lengths[1]),
        )
        return Corpus(name, self._langs, partial(read_spooled, path)), report

    def _write_train(self, stem: str, name: str, span: range) -> tuple[Corpus, TrainReport]:
        corpus, kept = self._write(stem, name, span, Fate.KEPT)
        fates = self._spool.fates[span.start : span.stop]
        dropped = {key: int(np.count_nonzero(fates == Fate[key.upper()].value)) for key in REASONS}
        return corpus, TrainReport(
            **dict(kept),
            read=len(span),
            held_out=len(span) - kept.pairs - sum(dropped.values()),
            dropped=dropped,
            examples=self._examples(span),
        )

    def _examples(self, span: range) -> list[DroppedPair]:
        positions: dict[str, list[int]] = {reason: [] for reason in REASONS}
        for start, _, fates in self._spool.batches(span):
            for reason, found in positions.items():
                matches = start + np.flatnonzero(fates == Fate[reason.upper()])
                found += matches[: _EXAMPLES_PER_REASON - len(found)].tolist()
        reasons = {position: reason for reason, found in positions.items() for position in found}
        lines = itertools.islice(self._spool.lines(), max(reasons, default=0) + 1)
        pairs = {at: parse_line(line) for at, line in enumerate(lines) if at in reasons}
        return [
            DroppedPair(
                reason=reason,
                number=position - span.start + 1,
                source=pairs[position][0][:_EXAMPLE_CHARACTERS],
                target=pairs[position][1][:_EXAMPLE_CHARACTERS],
            )
            for position, reason in reasons.items()
        ]


def _with_progress(corpus: Corpus) -> Iterator[Pair]:
    with progress() as show:
        for count, pair in enumerate(corpus, 1):
            if count % _PAIRS_BETWEEN_UPDATES == 0:
                show(f"Reading {corpus.name}: {count:,} pairs")
            yield pair


def _require_training_pairs(reports: list[TrainReport]) -> None:
    """A corpus may add nothing new to the others, but it may not be unusable."""
    nothing_kept = not any(report.pairs for report in reports)
    for report in reports:
        unfit = sum(report.dropped[reason] for reason in ("empty", "too_long", "length_ratio"))
        if nothing_kept or unfit == report.read:
            raise UserError(
                f"Nothing is left to train on from the {counted(report.read)} of {report.name}: "
                f"{report.losses()}."
            )


def _short_names(corpora: list[Corpus]) -> list[str]:
    """File names where those tell the corpora apart, else whole names, else numbered ones."""
    whole = [corpus.name for corpus in corpora]
    short = [name if name.startswith("tfds:") else Path(name).name for name in whole]
    for names in (short, whole):
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({number})" for number, name in enumerate(whole, 1)]
