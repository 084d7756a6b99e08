"""Measures how a trained model copes with several sentences to a line, protected spans and numbers.

python benchmarks/awkward_text.py MODEL --valid CORPUS --langs en-de
"""

import random
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import sacrebleu

import keras_transformer as kt
from keras_transformer.langs import Langs
from keras_transformer.session import ModelSession, find_saved_model
from keras_transformer.text.languages import language_of

SENTENCES_TO_A_LINE = 5
CASES = 500
BATCH_LINES = 32

PLACEHOLDERS = ("{name}", "%s", "{0}", "%(item)s", "{{value}}")
URLS = ("https://example.org/a?b=1&c=2", "www.example.com/photos", "anna@example.org")
TAG_PAIRS = (("<b>", "</b>"), ('<a href="/x">', "</a>"), ("<i>", "</i>"))
WORD = re.compile("|".join([*map(re.escape, PLACEHOLDERS), r"\w+(?:[-'’]\w+)*"]))
NUMBER_WORD = re.compile(r"\b(?:two|three|four|five|six|seven|eight|nine|ten)\b", re.IGNORECASE)


class Case(NamedTuple):
    kind: str
    source: str
    spans: tuple[str, ...]  # in the order they must come out
    neighbours: tuple[str, str] | None = None  # of the replaced word in the reference
    word: str = ""
    original: str = ""


def run(
    model: ModelSession, lines: Sequence[str], signature: str = "serving_default"
) -> dict[str, list]:
    batches = [
        model.run(signature, {"text": lines[start : start + BATCH_LINES]})
        for start in range(0, len(lines), BATCH_LINES)
    ]
    result = {name: [row for batch in batches for row in batch[name]] for name in batches[0]}
    return result | {"translation": [text.decode() for text in result["translation"]]}


def grouped(lines: Sequence[str], language: str) -> list[str]:
    space = " " if language_of(language).spaced else ""
    starts = range(0, len(lines), SENTENCES_TO_A_LINE)
    return [space.join(lines[start : start + SENTENCES_TO_A_LINE]) for start in starts]


def words_of(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def neighbours_of(word: str, text: str) -> tuple[str, str]:
    """The words before and after; the edge of the sentence counts as one."""
    words = ["", *words_of(text), ""]
    place = words.index(word)
    return words[place - 1], words[place + 1]


def placeholder_case(source: str, reference: str, draw: random.Random) -> Case | None:
    """Replaces the longest word that stands once in the source and once in the reference."""
    ours, theirs = words_of(source), words_of(reference)
    shared = [
        word
        for word in WORD.finditer(source)
        if ours.count(word[0].lower()) == theirs.count(word[0].lower()) == 1
    ]
    if not shared:
        return None
    word, placeholder = max(shared, key=lambda word: len(word[0])), draw.choice(PLACEHOLDERS)
    text = source[: word.start()] + placeholder + source[word.end() :]
    neighbours = neighbours_of(word[0].lower(), reference)
    return Case("placeholder", text, (placeholder,), neighbours, word[0], source)


def url_case(source: str, draw: random.Random) -> Case:
    end, url = draw.choice(list(WORD.finditer(source))).end(), draw.choice(URLS)
    return Case("URL", f"{source[:end]} {url}{source[end:]}", (url,))


def tag_case(source: str, draw: random.Random) -> Case:
    """One pair round up to four words, and in a third of the cases a second pair inside it."""
    words = list(WORD.finditer(source))
    words = words[draw.randrange(len(words)) :][: draw.randint(1, 4)]
    outer, inner = draw.sample(TAG_PAIRS, 2)
    tags = [(words[0].start(), outer[0]), (words[-1].end(), outer[1])]
    if draw.random() < 1 / 3:
        word = draw.choice(words)
        tags[1:1] = [(word.start(), inner[0]), (word.end(), inner[1])]
    for place, tag in reversed(tags):
        source = source[:place] + tag + source[place:]
    return Case("tags", source, tuple(tag for _, tag in tags))


def make_cases(pairs: Sequence[tuple[str, str]]) -> list[Case]:
    """Half get a placeholder, as far as words are shared; the rest get a URL or tags in turn."""
    draw = random.Random(0)
    pairs = [pair for pair in pairs if WORD.search(pair[0])]
    placeholders: list[Case] = []
    others: list[Case] = []
    for source, reference in draw.sample(pairs, len(pairs)):
        case = placeholder_case(source, reference, draw)
        if case and len(placeholders) < CASES // 2:
            placeholders.append(case)
        else:
            others.append((url_case, tag_case)[len(others) % 2](source, draw))
    return (placeholders + others)[:CASES]


def stays_beside(case: Case, text: str) -> bool:
    word = case.word.lower()
    return word in words_of(text) and not set(neighbours_of(word, text)).isdisjoint(
        case.neighbours or ()
    )


def report_share(name: str, outcomes: Sequence[bool]) -> None:
    share = f"{np.mean(outcomes):.1%}" if outcomes else "no cases"
    click.echo(f"{name:<44}{sum(outcomes):>4} of {len(outcomes):<4} {share}")


def report_spans(model: ModelSession, pairs: Sequence[tuple[str, str]]) -> None:
    cases = make_cases(pairs)
    result = run(model, [case.source for case in cases], "translate_with_details")
    intact, nested, beside = [], [], []
    for case, text in zip(cases, result["translation"], strict=True):
        intact.append(all(text.count(span) == case.source.count(span) for span in case.spans))
        if case.kind == "tags":
            nested.append(
                tuple(re.findall("|".join(map(re.escape, case.spans)), text)) == case.spans
            )
        if case.neighbours:
            found = neighbours_of(case.spans[0], text) if intact[-1] else ()
            beside.append(not set(found).isdisjoint(case.neighbours))
    report_share("Spans intact, once each", intact)
    report_share("Tags properly nested", nested)
    report_share("Placeholder beside a reference neighbour", beside)
    replaced = [case for case in cases if case.neighbours]
    # References word things their own way, so even the word itself often has other neighbours.
    control = run(model, [case.original for case in replaced])["translation"]
    report_share("  the word itself, when not replaced", list(map(stays_beside, replaced, control)))
    for kind in ("placeholder", "URL", "tags"):
        counts = zip(cases, result["misplaced"], strict=True)
        report_share(
            f"Last resort needed: {kind}", [n > 0 for case, n in counts if case.kind == kind]
        )


def report_numbers(model: ModelSession, sources: Sequence[str]) -> None:
    """Puts up to four digits in place of an English word such as `two`."""
    draw = random.Random(0)
    counted = [source for source in sources if NUMBER_WORD.search(source)]
    numbers = [str(draw.randrange(2, 10 ** draw.randint(1, 4))) for _ in counted]
    lines = [NUMBER_WORD.sub(*pair, count=1) for pair in zip(numbers, counted, strict=True)]
    translations = run(model, lines)["translation"] if lines else []
    report_share(
        "Number copied",
        [number in words_of(text) for number, text in zip(numbers, translations, strict=True)],
    )


@click.command(help=__doc__)
@click.argument("model")
@click.option("--valid", required=True, help="The validation corpus.")
@click.option("--langs", required=True, help="Such as en-de.")
def main(model: str, valid: str, langs: str) -> None:
    source_language, target_language = Langs.parse(langs)
    pairs = list(kt.read_corpus(valid, langs))
    sources, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    metric = sacrebleu.BLEU(trg_lang=target_language, force=True)

    def report_bleu(name: str, ours: list[str], baseline: list[str], wanted: list[str]) -> None:
        score, base = (metric.corpus_score(lines, [wanted]).score for lines in (ours, baseline))
        click.echo(f"{name:<44}{score:.2f} against {base:.2f} BLEU ({score - base:+.2f})")

    served = ModelSession(find_saved_model(model))
    line_by_line = run(served, sources)["translation"]
    # Both sides are scored in groups, so that both gain the n-grams across sentence ends.
    report_bleu(
        "Five to a line, against line by line",
        run(served, grouped(sources, source_language))["translation"],
        grouped(line_by_line, target_language),
        grouped(references, target_language),
    )

    # Both are exported here, so that they differ in nothing but the text handling.
    weights, vocabulary = kt.load_model(model)
    translations = []
    with tempfile.TemporaryDirectory() as scratch:
        for plain in (False, True):
            path = Path(scratch, str(int(plain)))
            kt.export(weights, vocabulary, path, plain_text=plain)
            translations.append(run(ModelSession(path), sources)["translation"])
    report_bleu(
        "Splitting and protection, against neither", translations[0], translations[1], references
    )

    report_spans(served, pairs)
    report_numbers(served, sources)
    click.echo(metric.get_signature())


if __name__ == "__main__":
    main()
