"""`make bench`."""

import itertools

import click

import keras_transformer as kt
from benchmarks.side_by_side.contest import FOLDER
from keras_transformer import console

PARTS = ("training", "translating", "forced", "serving", "agreement", "start-up")
_FORCED_LINES = 64


@click.command()
@click.option("--train", required=True, metavar="CORPUS", help="Such as Multi30k.")
@click.option("--valid", required=True, metavar="CORPUS")
@click.option("--test", "tests", required=True, multiple=True, metavar="CORPUS")
@click.option("--large", metavar="CORPUS", help="One with text for 32,000 pieces, for `forced`.")
@click.option("--langs", default="en-de", show_default=True)
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
@click.option(
    "--size", "sizes", multiple=True, type=click.Choice(["tiny", "base"]), default=["tiny", "base"]
)
@click.option("--lines", default=1000, show_default=True, help="The most of each test set.")
@click.option("--rounds", default=3, show_default=True)
def main(
    train: str,
    valid: str,
    tests: tuple[str, ...],
    large: str | None,
    langs: str,
    parts: tuple[str, ...],
    sizes: tuple[str, ...],
    lines: int,
    rounds: int,
) -> None:
    """Times us and the peers in turn. Ratios are medians over the rounds, with their range."""
    arguments = ["--train", train, "--valid", valid, "--langs", langs]
    sets = {path: list(itertools.islice(kt.read_corpus(path, langs), lines)) for path in tests}
    sources = [source for source, _ in sets[tests[0]]]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with console.framework_noise_to(str(FOLDER / "workers.log")):
        import tensorflow as tf

        from benchmarks.side_by_side import checks, models, training, translating

        tf.config.list_physical_devices()  # reports at length that there is no GPU

    for size in sizes:
        if "training" in parts:
            training.compare(size, kt.read_corpus(train, langs), arguments, rounds)
        if not set(parts) - {"training", "forced"}:
            continue
        model = models.trained("wide" if size == "base" else size, arguments)
        if "translating" in parts:
            translating.compare(model, sets, langs, rounds)
        if "serving" in parts:
            checks.serving(model, sources, rounds)
        if "agreement" in parts:
            checks.agreement(model, sources)
        if "start-up" in parts:
            checks.start_up(model, rounds)
    if "forced" in parts and large:
        model = models.forced_base(kt.read_corpus(large, langs))
        length = dict.fromkeys(["min_decoding_length", "max_decoding_length"], models.FORCED_PIECES)
        few = {tests[-1]: sets[tests[-1]][:_FORCED_LINES]}
        translating.compare(model, few, None, rounds, **length)


main()
