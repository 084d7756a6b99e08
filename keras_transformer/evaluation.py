"""Corpus BLEU and chrF, through sacreBLEU."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from keras_transformer.errors import UserError
from keras_transformer.langs import Langs, primary_subtag

Tokenization = Literal["standard", "none", "paper"]

# sacreBLEU's tokenizers for Japanese and Korean need MeCab; the other scripts have no spaces.
_TOKENIZERS = {"zh": "zh", "cmn": "zh", "yue": "zh"} | dict.fromkeys(
    ("ja", "ko", "th", "km", "lo", "my"), "char"
)
_COMPOUND_HYPHEN = re.compile(r"(\S)-(\S)")
_RESAMPLES = 1000
_FEWEST_RESAMPLES = 100
_MOST_RESAMPLED_LINES = 10_000_000  # sacreBLEU holds all resamples in memory at once


class Scores(BaseModel):
    bleu: float
    chrf: float
    signature: str  # of the BLEU score
    chrf_signature: str
    sentences: int


class Uncertainty(BaseModel):
    """From resampling the test set. It says nothing of how scores vary between trainings."""

    bleu_interval: float  # half the width of the 95% interval
    chrf_interval: float
    bleu_p_value: float | None  # of the difference from the first system
    chrf_p_value: float | None
    resamples: int


class _Scorer(NamedTuple):
    metric: Metric
    prepare: Callable[[Sequence[str]], Sequence[str]]


def _bleu_and_chrf(langs: str | Langs, tokenize: Tokenization) -> tuple[_Scorer, _Scorer]:
    language = primary_subtag(Langs.parse(langs).target)
    tokenizer = _TOKENIZERS.get(language, "13a") if tokenize == "standard" else "none"
    prepare = functools.partial(_as_in_paper, language=language) if tokenize == "paper" else list
    return _Scorer(BLEU(tokenize=tokenizer, force=True), prepare), _Scorer(CHRF(), list)


def _check_counts(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    if not hypotheses:
        raise UserError("There is nothing to score: the test set is empty.")
    for lines in references:
        if isinstance(lines, str) or len(lines) != len(hypotheses):
            raise UserError(f"Each list of references must have {len(hypotheses):,} lines.")


def score_translations(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    langs: str | Langs,
    tokenize: Tokenization = "standard",
) -> Scores:
    """Scores a system's lines against one or more lists of reference lines.

    Args:
        tokenize: `standard` is sacreBLEU's tokenizer for the target language. `none` is for text
            that is tokenised already. `paper` is Moses tokenisation with compounds split.
    """
    _check_counts(hypotheses, references)
    bleu, chrf = scorers = _bleu_and_chrf(langs, tokenize)
    bleu_score, chrf_score = (
        metric.corpus_score(prepare(hypotheses), list(map(prepare, references))).score
        for metric, prepare in scorers
    )
    signature = str(bleu.metric.get_signature())
    if tokenize == "paper":
        signature = signature.replace("tok:none", "tok:moses+compound-split")
    return Scores(
        bleu=bleu_score,
        chrf=chrf_score,
        signature=signature,
        chrf_signature=str(chrf.metric.get_signature()),
        sentences=len(hypotheses),
    )


def paired_bootstrap(
    systems: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    langs: str | Langs,
    tokenize: Tokenization = "standard",
) -> list[Uncertainty]:
    """Each system's confidence intervals, and whether it differs from the first by chance.

    A set of over 100,000 lines is not resampled, and gives an empty list.
    """
    for hypotheses in systems:
        _check_counts(hypotheses, references)
    resamples = min(_RESAMPLES, _MOST_RESAMPLED_LINES // len(systems[0]))
    if resamples < _FEWEST_RESAMPLES:
        return []
    found: list[dict[str, Any]] = [{"resamples": resamples} for _ in systems]
    for name, scorer in zip(("bleu", "chrf"), _bleu_and_chrf(langs, tokenize), strict=True):
        named = [(str(n), scorer.prepare(lines)) for n, lines in enumerate(systems)]
        wanted = list(map(scorer.prepare, references))
        _, table = PairedTest(named, {name: scorer.metric}, wanted, "bs", resamples)()
        results: Any = list(table.values())[-1]
        for values, result in zip(found, results, strict=True):
            # sacreBLEU would call a difference of zero significant.
            tied = result is not results[0] and result.score == results[0].score
            values[f"{name}_interval"] = result.ci
            values[f"{name}_p_value"] = 1.0 if tied else result.p_value
    return [Uncertainty(**values) for values in found]


def _as_in_paper(lines: Sequence[str], language: str) -> list[str]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    normalizer = MosesPunctNormalizer(language)
    tokenizer = MosesTokenizer(language)
    plain = map(normalizer.replace_unicode_punct, lines)
    tokenised = (tokenizer.tokenize(line, return_str=True) for line in plain)
    return [_COMPOUND_HYPHEN.sub(r"\1 ##AT##-##AT## \2", line) for line in tokenised]
