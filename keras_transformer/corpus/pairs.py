"""A corpus as the rest of the library sees it, whatever it was read from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from keras_transformer.langs import Langs

Pair = tuple[str, str]


@dataclass(frozen=True)
class Corpus:
    """`(source, target)` pairs, streamed from their origin each time they are iterated."""

    name: str
    langs: Langs
    read: Callable[[], Iterator[Pair]] = field(repr=False)

    def __iter__(self) -> Iterator[Pair]:
        return self.read()


@dataclass(frozen=True)
class ReadOptions:
    """What a reader is asked for."""

    langs: Langs
    encoding: str = "utf-8"
    columns: tuple[str, str] | None = None
