"""What was read, dropped and kept, as a record and as a summary for people."""

from collections import Counter

import numpy as np
from pydantic import BaseModel

REASONS = {
    "empty": "with an empty side",
    "too_long": "too long",
    "length_ratio": "with sides of very unequal length",
    "duplicate": "duplicated",
    "in_valid": "also in the validation set",
    "in_gate": "also in a gate set",
}


def counted(count: int, noun: str = "pair") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Lengths(BaseModel):
    """The lengths of one side, in characters."""

    mean: float = 0.0
    median: int = 0
    p95: int = 0
    max: int = 0

    @classmethod
    def from_counts(cls, counts: Counter[int]) -> "Lengths":
        if not counts:
            return cls()
        lengths, weights = np.array(sorted(counts.items())).T
        median, p95 = np.quantile(lengths, [0.5, 0.95], weights=weights, method="inverted_cdf")
        mean = round(float(np.average(lengths, weights=weights)), 1)
        return cls(mean=mean, median=median, p95=p95, max=lengths[-1])

    def __str__(self) -> str:
        return f"median {self.median}, 95% within {self.p95}, longest {self.max}"


class SetReport(BaseModel):
    """A set of pairs as it is used. The hash is of its normalised text, in order."""

    name: str
    pairs: int
    sha256: str
    source_lengths: Lengths
    target_lengths: Lengths


class DroppedPair(BaseModel):
    reason: str
    number: int  # counted from 1 in its corpus; for aligned files, the line
    source: str
    target: str


class TrainReport(SetReport):
    """One training corpus: `read` is `pairs` (those kept) plus `held_out` plus all `dropped`."""

    read: int
    held_out: int
    dropped: dict[str, int]  # by the keys of REASONS
    examples: list[DroppedPair]

    @property
    def kept(self) -> int:
        return self.pairs

    def losses(self) -> str:
        """Where the pairs went that were not kept."""
        parts = [f"{count:,} {REASONS[reason]}" for reason, count in self.dropped.items() if count]
        if self.held_out:
            parts.append(f"{self.held_out:,} held out for validation")
        return ", ".join(parts)


class DataReport(BaseModel):
    langs: str
    fingerprint: str  # of the train and valid text, whatever paths and formats it came from
    train: list[TrainReport]
    valid: SetReport
    gates: list[SetReport]

    @property
    def train_pairs(self) -> int:
        return sum(corpus.pairs for corpus in self.train)

    def lines(self) -> list[str]:
        """A short summary for people."""
        lines = []
        for corpus in self.train:
            lines.append(f"Train: {corpus.name}: {corpus.pairs:,} of {counted(corpus.read)} kept")
            if losses := corpus.losses():
                lines.append(f"  left out: {losses}")
            if corpus.pairs:
                lines.append(f"  source characters: {corpus.source_lengths}")
                lines.append(f"  target characters: {corpus.target_lengths}")
        lines.append(f"Valid: {self.valid.name}: {counted(self.valid.pairs)}")
        gates = (gate for gate in self.gates if gate.sha256 != self.valid.sha256)
        return lines + [f"Gate: {gate.name}: {counted(gate.pairs)}" for gate in gates]
