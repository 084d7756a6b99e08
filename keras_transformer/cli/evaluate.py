"""`evaluate`."""

from typing import Any

import click

from keras_transformer import console
from keras_transformer.cli.options import reading_options
from keras_transformer.cli.translate import opened, search_options
from keras_transformer.errors import UserError

_LINES_BETWEEN_UPDATES = 1024


@click.command()
@click.argument("paths", nargs=-1, metavar="[MODEL]")
@click.option("--test", metavar="CORPUS", help="What MODEL is to translate.")
@click.option("--hyp", metavar="FILE", help="Translations to score, in place of MODEL.")
@click.option("--ref", multiple=True, metavar="FILE...", help="The references of --hyp.")
@click.option("--langs", help="Source and target, like en-de. Default: the model's.")
@click.option(
    "--tokenize",
    type=click.Choice(["standard", "none", "paper"]),
    default="standard",
    help="For BLEU: sacreBLEU's own (default), none, or Moses with compounds split.",
)
@search_options
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
def evaluate(
    paths: tuple[str, ...],
    test: str | None,
    hyp: str | None,
    ref: tuple[str, ...],
    langs: str | None,
    tokenize: Any,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a model on a test set, or given translations, with BLEU and chrF."""
    from keras_transformer.evaluation import score_translations

    if hyp and ref and langs and not test:
        hypotheses, references = _from_files(hyp, [*ref, *paths], options["encoding"])
    elif test and len(paths) == 1 and not (hyp or ref):
        hypotheses, references, langs = _from_model(paths[0], test, langs, **options)
    else:
        raise UserError("Give MODEL with --test CORPUS, or --hyp FILE with --ref FILE and --langs.")
    scores = score_translations(hypotheses, references, langs, tokenize)
    if as_json:
        click.echo(scores.model_dump_json())
        return
    click.echo(f"BLEU {scores.bleu:.2f} ({scores.signature})")
    click.echo(f"chrF {scores.chrf:.2f} ({scores.chrf_signature})")
    if tokenize != "standard":
        console.say("This is tokenised BLEU; it cannot be compared with standard sacreBLEU.")


def _from_files(hyp: str, refs: list[str], encoding: str) -> tuple[list[str], list[list[str]]]:
    from keras_transformer.corpus import read_lines

    hypotheses, *references = (list(read_lines(path, encoding)) for path in [hyp, *refs])
    for path, lines in zip(refs, references, strict=True):
        if len(lines) != len(hypotheses):
            raise UserError(f"{hyp} has {len(hypotheses):,} lines, but {path} has {len(lines):,}.")
    return hypotheses, references


def _from_model(
    model: str, test: str, langs: str | None, encoding: str, columns: str | None, **search: Any
) -> tuple[list[str], list[list[str]], str]:
    import time

    from keras_transformer.corpus import clean_text, read_corpus
    from keras_transformer.translator import refusal

    with opened(model) as translator, console.progress() as show:
        langs = langs or str(translator.langs)
        pairs = list(read_corpus(test, langs, encoding=encoding, columns=columns))
        results: list[Any] = []
        started = time.monotonic()
        while len(results) < len(pairs):
            chunk = pairs[len(results) : len(results) + _LINES_BETWEEN_UPDATES]
            results += translator.results((source for source, _ in chunk), **search)
            left = (time.monotonic() - started) * (len(pairs) / len(results) - 1)
            show(f"{len(results):,} of {len(pairs):,} lines, {console.duration(left)} left")
    for number, result in enumerate(results, 1):
        if result.status != "ok":
            console.say(f"{refusal(number, result.status)} It counts as an empty translation.")
    references = [clean_text(reference) for _, reference in pairs]
    return [result.text for result in results], [references], langs
