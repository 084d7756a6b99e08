"""Which labelled columns of a table hold the source and the target."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from keras_transformer.corpus.formats.order import in_language_order
from keras_transformer.corpus.languages import (
    SOURCE_WORDS,
    TARGET_WORDS,
    TEXT_WORDS,
    candidates,
    direction,
    is_language,
    words,
)
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs

_LANGUAGE_WORDS = frozenset({"lang", "language", "locale"})
_LABEL_CHARACTERS = 40


@dataclass(frozen=True)
class Columns:
    """Positions of the source and target, then of their languages if each row states those."""

    positions: tuple[int, ...]
    order_is_known: bool = True  # not so for `source` and `target`, which name no language

    def pairs(self, rows: Iterable[Sequence[str]], name: str, langs: Langs) -> Iterator[Pair]:
        """The pairs in rows that hold just the cells at `positions`."""
        if len(self.positions) == 4:
            return _by_stated_languages(rows, name, langs)
        pairs = ((row[0], row[1]) for row in rows)
        return pairs if self.order_is_known else in_language_order(pairs, name, langs)


def ambiguous(name: str, labels: Sequence[str], langs: Langs) -> UserError:
    listed = ", ".join(f"{n} {label[:_LABEL_CHARACTERS]!r}" for n, label in enumerate(labels, 1))
    return UserError(
        f"Cannot tell which columns of {name} are {langs.source} and {langs.target}; "
        f"give two of these to --columns, by name or number: {listed}."
    )


def find_columns(labels: Sequence[str], name: str, options: ReadOptions) -> Columns | None:
    """The columns that the user named, or those labelled by language, or by role; else None."""
    if options.columns:
        sides = [_named(labels, wanted) for wanted in options.columns]
    else:
        sides = list(candidates(labels, options.langs))
    by_role = not options.columns and not all(sides)
    if by_role:
        sides = _with_roles(labels, TEXT_WORDS)
    if not all(sides):
        return None
    if any(len(side) > 1 for side in sides) or sides[0] == sides[1]:
        raise ambiguous(name, labels, options.langs)
    if by_role and all(stated := _with_roles(labels, _LANGUAGE_WORDS, bare=False)):
        sides += stated
    return Columns(tuple(side[0] for side in sides), order_is_known=not by_role)


def require_columns(labels: Sequence[str], name: str, options: ReadOptions) -> Columns:
    if columns := find_columns(labels, name, options):
        return columns
    raise ambiguous(name, labels, options.langs)


def _named(labels: Sequence[str], wanted: str) -> list[int]:
    if wanted.isdecimal():
        return [int(wanted) - 1] if 1 <= int(wanted) <= len(labels) else []
    for spell in (str.strip, words, lambda label: words(label.rpartition(".")[2])):
        if found := [at for at, label in enumerate(labels) if spell(label) == spell(wanted)]:
            return found
    return []


def _with_roles(labels: Sequence[str], kinds: frozenset[str], bare: bool = True) -> list[list[int]]:
    """Labels made of a role and one of `kinds`, like `source_text`; failing that, a bare role."""

    def having(role: frozenset[str]) -> list[int]:
        rests = {
            at: set(words(label)) - role
            for at, label in enumerate(labels)
            if not role.isdisjoint(words(label))
        }
        # Beside `source_text`, a bare `source` tells where the text came from.
        qualified = [at for at, rest in rests.items() if rest and rest <= kinds]
        return qualified or [at for at, rest in rests.items() if bare and not rest]

    return [having(SOURCE_WORDS), having(TARGET_WORDS)]


def _by_stated_languages(rows: Iterable[Sequence[str]], name: str, langs: Langs) -> Iterator[Pair]:
    """Rows in other languages belong to another corpus."""
    others, found = set(), False
    for source, target, source_label, target_label in rows:
        if way := direction(source_label, target_label, langs):
            found = True
            yield (source, target) if way > 0 else (target, source)
            continue
        for label in (source_label, target_label):
            if label and not is_language(label):
                raise UserError(
                    f"{name} gives {label!r}, which is no language, for {source[:40]!r}."
                )
        others.add(f"{source_label} to {target_label}")
    if others and not found:
        raise other_languages(name, others, langs)


def other_languages(name: str, present: Iterable[str], langs: Langs) -> UserError:
    return UserError(
        f"{name} has no {langs} pairs; its languages are {', '.join(sorted(present))}."
    )
