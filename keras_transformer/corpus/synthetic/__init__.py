"""A generated English-German corpus, small enough to learn in minutes on a CPU."""

import random
from pathlib import Path

from keras_transformer.corpus.pairs import Pair
from keras_transformer.corpus.synthetic.grammar import sentence

_WORDS = range(4, 15)


def generate_pairs(count: int, seed: int = 0) -> list[Pair]:
    """`count` different English sentences, each with its one German translation."""
    rng = random.Random(seed)
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        english, german = sentence(rng)
        if len(english.split()) in _WORDS and len(german.split()) in _WORDS:
            pairs[english] = german
    # Short sentences run out first; shuffling makes every slice of the list alike.
    return rng.sample(list(pairs.items()), count)


def write_demo_corpus(
    directory: str | Path, train: int = 20_000, valid: int = 300, test: int = 300, seed: int = 0
) -> None:
    """Writes `train`, `valid` and `test` as `.en` and `.de` files that share no sentence."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    pairs = generate_pairs(train + valid + test, seed)
    for split, size in {"train": train, "valid": valid, "test": test}.items():
        part, pairs = pairs[:size], pairs[size:]
        for side, code in enumerate(("en", "de")):
            text = "".join(f"{pair[side]}\n" for pair in part)
            Path(directory, f"{split}.{code}").write_text(text, "utf-8", newline="\n")
