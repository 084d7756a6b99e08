"""Corpus BLEU and chrF, through sacreBLEU."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel
from sacrebleu.metrics import BLEU, CHRF

from keras_transformer.errors import UserError
from keras_transformer.langs import Langs, primary_subtag

Tokenization = Literal["standard", "none", "paper"]

# sacreBLEU's tokenizers for Japanese and Korean need MeCab; the other scripts have no spaces.
_TOKENIZERS = {"zh": "zh", "cmn": "zh", "yue": "zh"} | dict.fromkeys(
    ("ja", "ko", "th", "km", "lo", "my"), "char"
)
_COMPOUND_HYPHEN = re.compile(r"(\S)-(\S)")


class Scores(BaseModel):
    bleu: float
    chrf: float
    signature: str  # of the BLEU score
    chrf_signature: str
    sentences: int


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
    if not hypotheses:
        raise UserError("There is nothing to score: the test set is empty.")
    for lines in references:
        if isinstance(lines, str) or len(lines) != len(hypotheses):
            raise UserError(f"Each list of references must have {len(hypotheses):,} lines.")
    language = primary_subtag(Langs.parse(langs).target)
    chrf = CHRF()
    chrf_score = chrf.corpus_score(hypotheses, references).score
    if tokenize == "paper":
        hypotheses, *references = (_as_in_paper(x, language) for x in (hypotheses, *references))
    tokenizer = _TOKENIZERS.get(language, "13a") if tokenize == "standard" else "none"
    bleu = BLEU(tokenize=tokenizer, force=True)
    bleu_score = bleu.corpus_score(hypotheses, references).score
    signature = str(bleu.get_signature())
    if tokenize == "paper":
        signature = signature.replace("tok:none", "tok:moses+compound-split")
    return Scores(
        bleu=bleu_score,
        chrf=chrf_score,
        signature=signature,
        chrf_signature=str(chrf.get_signature()),
        sentences=len(hypotheses),
    )


def _as_in_paper(lines: Sequence[str], language: str) -> list[str]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    normalizer = MosesPunctNormalizer(language)
    tokenizer = MosesTokenizer(language)
    plain = map(normalizer.replace_unicode_punct, lines)
    tokenised = (tokenizer.tokenize(line, return_str=True) for line in plain)
    return [_COMPOUND_HYPHEN.sub(r"\1 ##AT##-##AT## \2", line) for line in tokenised]
