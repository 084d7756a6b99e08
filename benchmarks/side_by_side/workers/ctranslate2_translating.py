from collections.abc import Callable
from typing import Any

import ctranslate2
import sentencepiece
from protocol import serve


def make(model: str, batch: int, **options: Any) -> Callable[..., list[str]]:
    translator = ctranslate2.Translator(model, **options)
    tokenizer = sentencepiece.SentencePieceProcessor(f"{model}/vocabulary.model")

    def translate_lines(lines: list[str], **search: Any) -> list[str]:
        pieces = tokenizer.encode(lines, out_type=str)
        like_ours = {"beam_size": 4, "length_penalty": 0.6}
        like_ours["max_decoding_length"] = max(map(len, pieces)) + 50
        results = translator.translate_batch(pieces, max_batch_size=batch, **like_ours | search)
        return [tokenizer.decode(result.hypotheses[0]) for result in results]

    def translate(calls: list[list[str]], **search: Any) -> list[str]:
        return [text for lines in calls for text in translate_lines(lines, **search)]

    return translate


serve(make)
