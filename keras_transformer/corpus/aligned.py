"""Two text files, one per language, aligned line by line."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from keras_transformer.corpus.languages import candidates
from keras_transformer.corpus.pairs import Pair
from keras_transformer.corpus.report import counted
from keras_transformer.corpus.text_files import read_lines, uncompressed_name
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs


def files_with_prefix(prefix: str, langs: Langs) -> tuple[list[Path], list[Path]]:
    """The files that could be each side: `PREFIX.en`, `PREFIX.en.gz`, `PREFIX.en-US.txt`."""
    start = Path(f"{prefix.removesuffix('.')}.x")
    stem = start.name.removesuffix("x")
    siblings = sorted(start.parent.iterdir()) if start.parent.is_dir() else []
    endings = {
        path: uncompressed_name(path).removeprefix(stem).removesuffix(".txt")
        for path in siblings
        if path.name.startswith(stem) and not path.is_dir()
    }
    paths = [path for path, ending in endings.items() if "." not in ending]
    sources, targets = candidates([endings[path] for path in paths], langs)
    return [paths[at] for at in sources], [paths[at] for at in targets]


def read_aligned(source_path: Path, target_path: Path, encoding: str) -> Iterator[Pair]:
    sides = itertools.zip_longest(
        read_lines(source_path, encoding), read_lines(target_path, encoding)
    )
    for paired, (source, target) in enumerate(sides):
        if source is not None and target is not None:
            yield source, target
            continue
        extra, has_text = 0, False
        for left, right in itertools.chain([(source, target)], sides):
            extra += 1
            has_text = has_text or bool((left or right or "").strip())
        if has_text:  # blank lines at the end of one file shift nothing
            counts = (paired, paired + extra) if source is None else (paired + extra, paired)
            raise UserError(
                f"{source_path} has {counted(counts[0], 'line')} but {target_path} has "
                f"{counts[1]:,}; aligned files need the same number."
            )
