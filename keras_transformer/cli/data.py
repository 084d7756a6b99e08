"""`data show` and `data check`: a corpus as a run would read it."""

import sys
from typing import Any

import click

from keras_transformer.cli.options import reading_options, with_options

_reading_options = with_options(
    click.option("--langs", required=True, help="Source and target, like en-de or en:pt-BR."),
    reading_options,
)


@click.group()
def data() -> None:
    """Look at a corpus before training on it."""


@data.command()
@click.argument("corpus")
@_reading_options
def show(corpus: str, **reading: Any) -> None:
    """Print the pairs of CORPUS, uncleaned, as JSON lines."""
    import json

    from keras_transformer.corpus import read_corpus

    # Escaped, so that programs which take these for line ends still see one pair a line.
    separators = str.maketrans({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})
    for source, target in read_corpus(corpus, **reading):
        line = json.dumps({"source": source, "target": target}, ensure_ascii=False)
        line = line if line.isprintable() else line.translate(separators)
        sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


@data.command()
@click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True)
@click.option("--valid", metavar="CORPUS", help="The validation set. Default: a held-out split.")
@_reading_options
@click.option("--json", "as_json", is_flag=True, help="Print the full report as JSON.")
def check(
    corpora: tuple[str, ...], valid: str | None, columns: str | None, as_json: bool, **reading: Any
) -> None:
    """Count the pairs, and show what training would drop and why."""
    import tempfile
    from pathlib import Path

    from keras_transformer.corpus import DataSettings, prepare_data
    from keras_transformer.corpus.report import REASONS
    from keras_transformer.corpus.sources import two_columns

    settings = DataSettings.model_validate(
        {"train": corpora, "valid": valid, "columns": two_columns(columns), **reading}
    )
    with tempfile.TemporaryDirectory() as scratch:
        report = prepare_data(settings, Path(scratch)).report
    if as_json:
        click.echo(report.model_dump_json(indent=2))
        return
    click.echo("\n".join(report.lines()))
    for corpus in report.train:
        if corpus.examples:
            click.echo(f"\nExamples dropped from {corpus.name}:")
        for pair in corpus.examples:
            click.echo(
                f"  pair {pair.number}, {REASONS[pair.reason]}: {pair.source!r} -> {pair.target!r}"
            )
