"""From a corpus as the user names it to the reader for it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from keras_transformer.corpus.aligned import files_with_prefix, read_aligned
from keras_transformer.corpus.downloads import download, is_url, require_sha256, without_credentials
from keras_transformer.corpus.pairs import Corpus, Pair, ReadOptions
from keras_transformer.corpus.settings import CorpusSource
from keras_transformer.corpus.text_files import require_encoding, require_file, uncompressed_name
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs

LANG = "{lang}"
_TFDS = "tfds:"
# Named, not imported, so that each format's library loads only for a file that needs it.
_READERS = {
    **dict.fromkeys((".tsv", ".tab", ".txt", ".csv"), "delimited:read_delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "records:read_json"),
    ".parquet": "records:read_parquet",
    ".tmx": "xml_files:read_tmx",
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff"), "xml_files:read_xliff"),
    ".po": "gettext:read_po",
}


def corpus_name(location: str) -> str:
    """A corpus's location in a form that is safe to print and to store."""
    return without_credentials(location) if "://" in location else location


def read_corpus(
    corpus: str | Path | CorpusSource,
    langs: str | Langs,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str | int] | str | None = None,
) -> Corpus:
    """Opens a corpus as a re-iterable stream of `(source, target)` pairs, unfiltered.

    Args:
        corpus: A prefix of two aligned files, a path with `{lang}` where their names differ, one
            two-language file, an http(s) URL with its SHA-256, or `tfds:NAME[:SPLIT]`.
        langs: Like `en-de` or `en:pt-BR`.
        columns: The source and target columns of a table, by name or by number from 1.

    >>> next(iter(read_corpus("data/train", langs="en-de")))
    ('A dog runs.', 'Ein Hund rennt.')
    """
    source = CorpusSource.model_validate(corpus)
    options = ReadOptions(
        Langs.parse(langs), source.encoding or encoding, two_columns(source.columns or columns)
    )
    require_encoding(options.encoding)
    name = corpus_name(source.path)
    return Corpus(name, options.langs, partial(_at_least_one, _reader(source, options), name))


def _reader(source: CorpusSource, options: ReadOptions) -> Callable[[], Iterator[Pair]]:
    if source.path.startswith(_TFDS):
        from keras_transformer.corpus.formats.tfds import open_tfds

        return open_tfds(source.path, options)
    paths = _locate(source, options.langs)
    if len(paths) == 2:
        return partial(read_aligned, paths[0], paths[1], options.encoding)
    if reader := _reader_name(paths[0]):
        return partial(resolve_name(f"{__package__}.formats.{reader}"), paths[0], options)
    raise UserError(
        f"{corpus_name(source.path)} is not a TSV, CSV, JSON, JSON Lines, Parquet, TMX, XLIFF or "
        "PO file by its name; for two aligned files, give the prefix that they share or write "
        f"{LANG} in place of the language."
    )


def _at_least_one(read: Callable[[], Iterator[Pair]], name: str) -> Iterator[Pair]:
    pairs = read()
    if (first := next(pairs, None)) is None:
        raise UserError(f"{name} holds no pairs.")
    yield first
    yield from pairs


def two_columns(columns: Sequence[str | int] | str | None) -> tuple[str, str] | None:
    if columns is None:
        return None
    parts = columns.split(",") if isinstance(columns, str) else columns
    names = [str(part).strip() for part in parts]
    if len(names) != 2 or names[0] == names[1] or not all(names):
        raise UserError(
            f"columns must be two different names or numbers, like 2,3, not {','.join(names)!r}."
        )
    return names[0], names[1]


def _reader_name(path: Path) -> str | None:
    return _READERS.get(Path(uncompressed_name(path)).suffix.lower())


def _locate(source: CorpusSource, langs: Langs) -> list[Path]:
    """A corpus's one or two files, downloaded if need be, with any hashes checked."""
    name = corpus_name(source.path)
    locations = [source.path]
    if LANG in source.path:
        locations = [source.path.replace(LANG, code) for code in langs]
    if is_url(source.path):
        return list(map(download, locations, _hashes(source, langs, len(locations))))
    if "://" in source.path:
        raise UserError(f"{name} is neither a local path nor an http(s) URL; copy it here first.")

    paths = [Path(location).expanduser() for location in locations]
    if len(paths) == 1 and not (paths[0].is_file() and _reader_name(paths[0])):
        paths = _expand_prefix(paths[0], langs)
    for path, sha256 in zip(paths, _hashes(source, langs, len(paths)), strict=True):
        require_file(path)
        if sha256 is not None:
            require_sha256(path, sha256, str(path))
    return paths


def _hashes(source: CorpusSource, langs: Langs, files: int) -> Sequence[str | None]:
    name, given = corpus_name(source.path), source.sha256
    if given is None:
        return [None] * files
    if files == 1:
        if isinstance(given, str):
            return [given]
        raise UserError(f"{name} has a sha256 per language, so its path needs {LANG} in it.")
    if isinstance(given, str) or not set(langs) <= set(given):
        raise UserError(
            f"{name} is two files, so it needs "
            f'sha256 = {{ {langs.source} = "...", {langs.target} = "..." }}.'
        )
    return [given[code] for code in langs]


def _expand_prefix(prefix: Path, langs: Langs) -> list[Path]:
    sides = files_with_prefix(str(prefix), langs)
    if not any(sides):
        if prefix.is_dir():
            raise UserError(
                f"{prefix} is a folder; give a file in it, or a prefix such as {prefix / 'train'} "
                f"for train.{langs.source} and train.{langs.target}."
            )
        if prefix.exists() or _reader_name(prefix):
            return [prefix]
        raise UserError(
            f"{prefix}.{langs.source} and {prefix}.{langs.target} do not exist, "
            f"and neither does {prefix}."
        )
    for code, paths in zip(langs, sides, strict=True):
        if not paths:
            raise UserError(f"{prefix}.{code} does not exist.")
        if len(paths) > 1:
            raise UserError(
                f"Both {paths[0]} and {paths[1]} could be the {code} side; remove one, or name the "
                f"files in full, like {prefix}.{LANG}."
            )
    return [paths[0] for paths in sides]
