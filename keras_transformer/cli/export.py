"""`export`."""

from typing import Any

import click

from keras_transformer import console
from keras_transformer.cli.translate import search_options
from keras_transformer.errors import UserError


@click.command()
@click.argument("model")
@click.option(
    "--format", "form", type=click.Choice(["savedmodel", "ctranslate2"]), default="savedmodel"
)
@click.option("--out", required=True, metavar="DIR", help="A new directory.")
@click.option("--valid", metavar="CORPUS", help="Measure the search's shortcuts again on this.")
@search_options
def export(model: str, form: str, out: str, valid: str | None, exact: bool, **search: Any) -> None:
    """Export MODEL's weights again, with other search defaults or for CTranslate2."""
    changes = {key: value for key, value in search.items() if value is not None}
    changes |= {"exact": exact} if exact or valid else {}
    if form == "ctranslate2" and changes:
        raise UserError("A CTranslate2 model stores no search options; pass them when you call it.")
    with console.framework_noise_to():
        from keras_transformer.corpus import read_corpus
        from keras_transformer.exporting.ctranslate2_model import export_ctranslate2
        from keras_transformer.exporting.description import read_description
        from keras_transformer.exporting.saved_model import export_again
        from keras_transformer.session import find_saved_model

        if form == "ctranslate2":
            export_ctranslate2(model, out)
        else:
            langs = read_description(find_saved_model(model))["langs"]
            pairs = list(read_corpus(valid, langs)) if valid else []
            console.say(export_again(model, out, pairs, **changes))
    click.echo(out)
