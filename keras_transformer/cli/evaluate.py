"""`evaluate`."""

import json
import unicodedata
from collections.abc import Iterator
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
@click.option(
    "--baseline",
    metavar="MODEL|FILE",
    help="Another model, or other translations, to compare with.",
)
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
    baseline: str | None,
    langs: str | None,
    tokenize: Any,
    as_json: bool,
    **options: Any,
) -> None:
    """Score a model on a test set, or given translations, with BLEU and chrF."""
    from keras_transformer.evaluation import paired_bootstrap, score_translations

    if hyp and ref and langs and not test:
        files = [*filter(None, [baseline]), hyp]
        read = _aligned_lines([*files, *ref, *paths], options["encoding"])
        systems, references = read[: len(files)], read[len(files) :]
    elif test and len(paths) == 1 and not (hyp or ref):
        hypotheses, references, langs = _from_model(paths[0], test, langs, **options)
        systems = [_from_model(baseline, test, langs, **options)[0]] if baseline else []
        systems.append(hypotheses)
    else:
        raise UserError("Give MODEL with --test CORPUS, or --hyp FILE with --ref FILE and --langs.")
    results = [score_translations(x, references, langs, tokenize).model_dump() for x in systems]
    uncertainties = paired_bootstrap(systems, references, langs, tokenize)
    for result, uncertainty in zip(results, uncertainties, strict=False):
        result |= uncertainty.model_dump(exclude_none=True)
    result = results[-1] | ({"baseline": results[0]} if baseline else {})
    click.echo(json.dumps(result) if as_json else "\n".join(_as_lines(result)))
    if tokenize != "standard" and not as_json:
        console.say("This is tokenised BLEU; it cannot be compared with standard sacreBLEU.")


def _as_lines(result: dict[str, Any]) -> Iterator[str]:
    def figure(scores: dict[str, Any], key: str) -> str:
        interval = scores.get(f"{key}_interval")
        return f"{scores[key]:.2f}" + ("" if interval is None else f" ± {interval:.2f}")

    for name, signature in (("BLEU", "signature"), ("chrF", "chrf_signature")):
        key = name.lower()
        yield f"{name} {figure(result, key)} ({result[signature]})"
        if baseline := result.get("baseline"):
            chance = f", p = {p:.3f}" if (p := result.get(f"{key}_p_value")) else ""
            difference = result[key] - baseline[key]
            yield f"  baseline {figure(baseline, key)}, difference {difference:+.2f}{chance}"


def _aligned_lines(paths: list[str], encoding: str) -> list[list[str]]:
    from keras_transformer.corpus import read_lines

    files = [
        [unicodedata.normalize("NFC", line) for line in read_lines(path, encoding)]
        for path in paths
    ]
    # Editors leave blank lines at the end.
    with_text = (number for lines in files for number, x in enumerate(lines, 1) if x.strip())
    count = max(min(map(len, files)), max(with_text, default=0))
    files = [lines[:count] for lines in files]
    for path, lines in zip(paths, files, strict=True):
        if len(lines) != len(files[0]):
            raise UserError(
                f"{paths[0]} has {len(files[0]):,} lines, but {path} has {len(lines):,}."
            )
    return files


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
