"""Which of two columns is which language, when the file does not say."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from keras_transformer.corpus.languages import base_language
from keras_transformer.corpus.pairs import Pair
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs

_SAMPLE_PAIRS = 200
_SAMPLE_CHARACTERS = 300
_DECISIVE_LOG_ODDS = 8.0


def in_language_order(pairs: Iterator[Pair], name: str, langs: Langs) -> Iterator[Pair]:
    """The pairs as they stand, or all turned round if their text is plainly in the other order."""
    sample = list(itertools.islice(pairs, _SAMPLE_PAIRS))
    way = _direction_of_text(sample, langs)
    reversed_name = rf"(?<![a-z]){langs.target}[-_.2]{langs.source}(?![a-z])"
    if sample and not way and re.search(reversed_name, Path(name).name, re.IGNORECASE):
        first, second = sample[0]
        raise UserError(
            f"The name of {name} suggests that {langs.target} comes first, and its text does not "
            f"settle it; give --columns for {langs.source} and {langs.target}, whose first row is "
            f"{first[:40]!r} and {second[:40]!r}."
        )
    for first, second in itertools.chain(sample, pairs):
        yield (second, first) if way < 0 else (first, second)


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _direction_of_text(sample: list[Pair], langs: Langs) -> int:
    """1 or -1 when each column clearly reads as a different one of the languages, otherwise 0."""
    source, target = map(base_language, langs)
    if source == target or not {source, target} <= set(_identifier().labels):
        return 0

    def odds_of_source(text: str) -> float:
        scores = dict(_identifier().rank(text[:_SAMPLE_CHARACTERS]))
        return scores[source] - scores[target]

    first, second = (sum(odds_of_source(pair[side]) for pair in sample) for side in (0, 1))
    if min(abs(first), abs(second)) < _DECISIVE_LOG_ODDS or first * second > 0:
        return 0
    return 1 if first > 0 else -1
