"""The language pair of a corpus or a model."""

import re
from typing import NamedTuple

from keras_transformer.errors import UserError

_CODE = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")


def primary_subtag(code: str) -> str:
    """`pt-BR` and `PT_br` both give `pt`."""
    return re.split("[-_]", code)[0].lower()


class Langs(NamedTuple):
    source: str
    target: str

    @classmethod
    def parse(cls, langs: "str | Langs") -> "Langs":
        """Reads `en-de`, or `en:pt-BR` where a code itself holds a hyphen."""
        if isinstance(langs, Langs):
            return langs
        codes = langs.split(":" if ":" in langs else "-")
        if len(codes) != 2 or codes[0] == codes[1] or not all(map(_CODE.fullmatch, codes)):
            raise UserError(
                f"langs must name two different languages, like en-de or en:pt-BR, not {langs!r}."
            )
        return cls(*codes)

    def __str__(self) -> str:
        return (":" if "-" in self.source + self.target else "-").join(self)
