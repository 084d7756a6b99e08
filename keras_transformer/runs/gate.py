"""The rule that decides whether a candidate may be served."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from keras_transformer import storage
from keras_transformer.config import GateSettings
from keras_transformer.errors import RunError, UserError
from keras_transformer.evaluation import Scores, score_translations
from keras_transformer.langs import Langs
from keras_transformer.runs.versions import Versions
from keras_transformer.translator import Translator

_LENGTH_RANGES = {"1-49": 50, "50-99": 100, "100-199": 200, "200+": math.inf}  # in characters
_SAMPLES = 10
_ABOVE = 1e-6  # turns "better than" into a bound that may be met


class Sample(BaseModel):
    source: str
    reference: str
    translation: str


class SetResult(BaseModel):
    """A candidate's results on one gate set."""

    name: str
    scores: Scores
    by_source_length: dict[str, Scores]
    copy_bleu: float  # of the source, taken as the translation
    served_bleu: float | None
    samples: list[Sample]

    def required_bleu(self, gate: GateSettings) -> float:
        return self.copy_bleu + _ABOVE if gate.min_bleu is None else gate.min_bleu

    def objection(self, gate: GateSettings) -> str | None:
        found = f"BLEU on {self.name} is {self.scores.bleu:.2f}"
        if self.scores.bleu < self.required_bleu(gate):
            if gate.min_bleu is None:
                return f"{found}, no better than copying the source ({self.copy_bleu:.2f})"
            return f"{found}, below gate.min_bleu ({gate.min_bleu:g})"
        if self.served_bleu is not None and self.scores.bleu - self.served_bleu < -gate.max_drop:
            return (
                f"{found}, more than gate.max_drop ({gate.max_drop:g}) below the served "
                f"version's {self.served_bleu:.2f}"
            )
        return None


class Evaluation(BaseModel):
    served_version: int | None  # the one that the candidate was compared with
    sets: list[SetResult]

    def objections(self, gate: GateSettings) -> list[str]:
        return list(filter(None, (result.objection(gate) for result in self.sets)))


def length_range(source: str) -> str:
    """The key under which a sentence counts in `SetResult.by_source_length`."""
    return next(label for label, end in _LENGTH_RANGES.items() if len(source) < end)


def score_set(
    name: str,
    pairs: Sequence[tuple[str, str]],
    translations: Sequence[str],
    served_translations: Sequence[str] | None,
    langs: str | Langs,
) -> SetResult:
    """Scores the candidate's `translations` of a gate set, beside the served version's."""
    sources, references = zip(*pairs, strict=True)

    def scores(hypotheses: Sequence[str], rows: Sequence[int] = range(len(pairs))) -> Scores:
        return score_translations(
            [hypotheses[row] for row in rows], [[references[row] for row in rows]], langs
        )

    ranges: dict[str, list[int]] = {label: [] for label in _LENGTH_RANGES}
    for row, source in enumerate(sources):
        ranges[length_range(source)].append(row)
    return SetResult(
        name=name,
        scores=scores(translations),
        by_source_length={key: scores(translations, rows) for key, rows in ranges.items() if rows},
        copy_bleu=scores(sources).bleu,
        served_bleu=None if served_translations is None else scores(served_translations).bleu,
        samples=[
            Sample(source=sources[row], reference=references[row], translation=translations[row])
            for row in range(0, len(pairs), math.ceil(len(pairs) / _SAMPLES))
        ],
    )


class Trial(NamedTuple):
    """The gate sets and their translations, each by the set's name."""

    sets: dict[str, list[tuple[str, str]]]
    candidate: dict[str, list[str]]
    served: dict[str, list[str]]  # empty if no version is being served
    served_version: int | None

    def evaluation(self, langs: str | Langs) -> Evaluation:
        results = [
            score_set(name, pairs, self.candidate[name], self.served.get(name), langs)
            for name, pairs in self.sets.items()
        ]
        return Evaluation(served_version=self.served_version, sets=results)


def evaluate_candidate(
    candidate: storage.Location,
    home: storage.Location,
    gates: Mapping[str, Iterable[tuple[str, str]]],
    langs: str | Langs,
) -> Evaluation:
    """Scores the candidate and the version being served on every gate set."""
    return try_candidate(candidate, home, gates).evaluation(langs)


def try_candidate(
    candidate: storage.Location,
    home: storage.Location,
    gates: Mapping[str, Iterable[tuple[str, str]]],
) -> Trial:
    """Translates every gate set with the candidate and with the version being served."""
    versions = Versions(home)
    live = versions.live()
    sets = {name: list(pairs) for name, pairs in gates.items()}

    def translations_by(model: storage.Location) -> dict[str, list[str]]:
        translator = Translator(model)
        return {
            name: [result.text for result in translator.results(source for source, _ in pairs)]
            for name, pairs in sets.items()
        }

    new = translations_by(candidate)
    old = {} if live is None else translations_by(versions.path(live))
    return Trial(sets, new, old, live)


def require_answer(candidate: storage.Location, source: str) -> None:
    """Loads an export as a server does, and makes sure that it translates."""
    try:
        [result] = Translator(candidate).results([source])
    except UserError as error:
        raise RunError(f"The export was not pushed: {error}") from error
    if result.status != "ok" or not result.text or not math.isfinite(result.score):
        raise RunError(f"The export {candidate} was not pushed: it loads but does not translate.")
