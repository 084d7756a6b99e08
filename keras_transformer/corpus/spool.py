"""Normalised pairs on disk, with the hashes that the rules about a whole corpus work on.

Only a pair's fate, one byte, stays in memory.
"""

import itertools
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path

import numpy as np

from keras_transformer.corpus.cleaning import Fate, clean_text, judge
from keras_transformer.corpus.pairs import Pair
from keras_transformer.corpus.settings import CleaningSettings

_BATCH_PAIRS = 10_000
_HASHES_IN_MEMORY = 200_000
_MOST_PARTITIONS = 64
_FACTS = np.dtype([("pair_hash", "<u8"), ("source_hash", "<u8"), ("lengths", "<u4", 2)])


def _hashes(texts: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join([blake2b(t, digest_size=8).digest() for t in texts]), "<u8")


def parse_line(line: bytes) -> Pair:
    source, _, target = line[:-1].decode().partition("\t")
    return source, target


def read_spooled(path: Path) -> Iterator[Pair]:
    """Reads a file of `source TAB target` lines. Normalised text holds no tab or line end."""
    with path.open("rb") as file:
        yield from map(parse_line, file)


class Spool:
    """The pairs of one or more corpora, in the order they were added."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir()
        self._lines_path, self._facts_path = directory / "lines", directory / "facts"
        self.fates = np.zeros(0, np.uint8)

    def add(self, pairs: Iterable[Pair], cleaning: CleaningSettings | None) -> range:
        """Stores and, with `cleaning`, judges each pair. Returns their positions."""
        start, fates = len(self.fates), bytearray(self.fates.data)
        cleaned = ((clean_text(source), clean_text(target)) for source, target in pairs)
        with self._lines_path.open("ab") as lines_file, self._facts_path.open("ab") as facts_file:
            while batch := list(itertools.islice(cleaned, _BATCH_PAIRS)):
                lines = [f"{source}\t{target}\n".encode() for source, target in batch]
                facts = np.empty(len(batch), _FACTS)
                facts["pair_hash"] = _hashes(lines)
                facts["source_hash"] = _hashes(source.encode() for source, _ in batch)
                lengths = np.fromiter(map(len, itertools.chain.from_iterable(batch)), np.uint32)
                facts["lengths"] = lengths.reshape(-1, 2)
                lines_file.writelines(lines)
                facts_file.write(facts.data)
                fates.extend([judge(s, t, cleaning) if cleaning else Fate.KEPT for s, t in batch])
        self.fates = np.frombuffer(fates, np.uint8)
        return range(start, len(fates))

    def batches(self, span: range | None = None) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yields each batch's first position, its facts and a writable view of its fates."""
        span = range(len(self.fates)) if span is None else span
        with self._facts_path.open("rb") as file:
            file.seek(span.start * _FACTS.itemsize)
            for start in span[::_BATCH_PAIRS]:
                fates = self.fates[start : min(start + _BATCH_PAIRS, span.stop)]
                yield start, np.frombuffer(file.read(len(fates) * _FACTS.itemsize), _FACTS), fates

    def lines(self) -> Iterator[bytes]:
        with self._lines_path.open("rb") as file:
            yield from file

    def pair_hashes(self, span: range) -> np.ndarray:
        return np.concatenate([facts["pair_hash"] for _, facts, _ in self.batches(span)])

    def mark(self, fate: Fate, pair_hashes: np.ndarray, span: range) -> None:
        """Gives `fate` to the kept pairs in `span` that have one of the hashes."""
        known = np.unique(pair_hashes)
        for _, facts, fates in self.batches(span):
            nearest = known.take(np.searchsorted(known, facts["pair_hash"]), mode="clip")
            fates[(nearest == facts["pair_hash"]) & (fates == Fate.KEPT)] = fate

    def mark_duplicates(self, spans: list[range]) -> None:
        """Marks every copy of a pair but the first, taking `spans` in the given order."""
        total = sum(map(len, spans))
        # Equal pairs fall into the same partition, so one partition at a time is enough.
        partitions = min(-(-total // _HASHES_IN_MEMORY), _MOST_PARTITIONS)
        for partition in range(partitions):
            hashes, positions = [], []
            for start, facts, fates in itertools.chain.from_iterable(map(self.batches, spans)):
                inside = (facts["pair_hash"] % partitions == partition) & (fates == Fate.KEPT)
                hashes.append(facts["pair_hash"][inside])
                positions.append(start + np.flatnonzero(inside))
            _, firsts = np.unique(np.concatenate(hashes), return_index=True)
            self.fates[np.delete(np.concatenate(positions), firsts)] = Fate.DUPLICATE
