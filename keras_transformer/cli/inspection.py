"""`score` and `attention`: what a model makes of given text."""

import sys
from pathlib import Path
from typing import Any

import click

from keras_transformer import console
from keras_transformer.cli.options import reading_options
from keras_transformer.cli.translate import opened
from keras_transformer.errors import UserError

_PAIRS_AT_ONCE = 2048
_IMAGE_FORMATS = ("png", "svg", "pdf")


@click.command()
@click.argument("model")
@click.argument("corpus")
@click.option("--langs", help="How to read CORPUS, like en-de. Default: the model's languages.")
@reading_options
def score(model: str, corpus: str, langs: str | None, **reading: Any) -> None:
    """Print the log-probability of each pair of CORPUS, as JSON lines.

    A refused pair has null for its numbers; the exit status is then 1.
    """
    import itertools
    import json

    from keras_transformer.corpus import read_corpus
    from keras_transformer.translator import refusal

    number, refused = 0, False
    with opened(model) as translator:
        pairs = iter(read_corpus(corpus, langs or str(translator.langs), **reading))
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            for result in translator.score(*zip(*chunk, strict=True)):
                number += 1
                record = result._asdict()
                if result.status != "ok":
                    refused, record = True, dict.fromkeys(record) | {"status": result.status}
                    console.say(refusal(number, result.status))
                click.echo(json.dumps(record))
    sys.exit(1 if refused else 0)


@click.command()
@click.argument("model")
@click.argument("sentence")
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="attention.png",
    show_default=True,
    help="A .png, .svg or .pdf file.",
)
@click.option(
    "--kind",
    type=click.Choice(["cross", "encoder", "decoder"]),
    default="cross",
    help="Target to source (default), or either side's self-attention.",
)
def attention(model: str, sentence: str, out: Path, kind: str) -> None:
    """Translate SENTENCE and draw the attention of each layer and head."""
    image_format = out.suffix.lower().lstrip(".")
    if image_format not in _IMAGE_FORMATS:
        raise UserError(f"{out} must end in .png, .svg or .pdf.")
    with opened(model) as translator:
        from keras_transformer.pictures import draw_attention

        result = translator.attention(sentence)
        source, target = result.source_pieces, result.target_pieces
        queries, keys, title = {
            "cross": (target, source, "Each target piece (row) attends to the source"),
            "encoder": (source, source, "Each source piece (row) attends to the source"),
            "decoder": (
                target,
                ["<s>", *target[:-1]],
                "Each target piece (row) attends to its past",
            ),
        }[kind]
        out.write_bytes(draw_attention(getattr(result, kind), queries, keys, title, image_format))
    click.echo(result.translation)
    console.say(f"Wrote {out}.")
