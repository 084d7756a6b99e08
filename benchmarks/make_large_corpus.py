"""Writes a large corpus of distinct pairs, for measuring time and memory. It is not for quality.

python benchmarks/make_large_corpus.py data/train 4500000 big/train --langs en-de
"""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

import click

from keras_transformer.corpus import Pair, clean_pairs, read_corpus


def varied(pairs: list[Pair], seed: int) -> Iterator[Pair]:
    """The pairs themselves, then each joined to a new partner in every round.

    Two short sentences together are also nearer to the length of WMT's.
    """
    yield from pairs
    partners = random.Random(seed).sample(pairs, len(pairs))
    for shift in range(len(pairs)):
        shifted = itertools.chain(partners[shift:], partners[:shift])
        for first, second in zip(pairs, shifted, strict=True):
            yield f"{first[0]} {second[0]}", f"{first[1]} {second[1]}"


@click.command(help=__doc__)
@click.argument("corpus")
@click.argument("count", type=click.IntRange(1))
@click.argument("prefix", type=Path)
@click.option("--langs", default="en-de", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(corpus: str, count: int, prefix: Path, langs: str, seed: int) -> None:
    original = read_corpus(corpus, langs)
    pairs = list(clean_pairs(original))
    if count > len(pairs) * (len(pairs) + 1):
        raise click.UsageError(f"{corpus} has too few pairs to make {count:,} different ones.")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (
        open(f"{prefix}.{original.langs.source}", "w", encoding="utf-8") as sources,
        open(f"{prefix}.{original.langs.target}", "w", encoding="utf-8") as targets,
    ):
        for source, target in itertools.islice(varied(pairs, seed), count):
            sources.write(f"{source}\n")
            targets.write(f"{target}\n")


if __name__ == "__main__":
    main()
