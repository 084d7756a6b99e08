from collections.abc import Callable
from typing import Any

import ctranslate2
import sentencepiece
from protocol import serve


def make(model: str, batch: int, **options: Any) -> Callable[..., list[str]]:
    translator = ctranslate2.Translator(model, **options)
    tokenizer = sentencepiece.SentencePieceProcessor(f"{model}/vocabulary.model")

    def translate(calls: list[list[str]], **search: Any) -> list[str]:
        search = {"beam_size": 4, "length_penalty": 0.6, "max_batch_size": batch} | search
        return [
            tokenizer.decode(result.hypotheses[0])
            for lines in calls
            for result in translator.translate_batch(
                tokenizer.encode(lines, out_type=str), **search
            )
        ]

    return translate


serve(make)
