from collections.abc import Callable

from protocol import serve

import keras_transformer as kt


def make(model: str) -> Callable[..., list[str]]:
    translator = kt.Translator(model)

    def translate(calls: list[list[str]], exact: bool = False) -> list[str]:
        return [text for lines in calls for text in translator.translate(lines, exact=exact)]

    return translate


serve(make)
