"""The arguments that `train` and the pipeline commands share."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_transformer import console
from keras_transformer.errors import UserError

if TYPE_CHECKING:
    from keras_transformer.config import Settings

Command = Callable[..., None]


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


reading_options = with_options(
    click.option("--encoding", default="utf-8", show_default=True, help="Of text files."),
    click.option(
        "--columns", metavar="SOURCE,TARGET", help="A table's columns, by name or number from 1."
    ),
)

out_option = click.option(
    "--out", required=True, metavar="DIR", help="The model's home, across retrainings."
)

settings_options = with_options(
    click.argument("recipe", required=False, metavar="[RECIPE.toml]"),
    click.option("--train", multiple=True, metavar="CORPUS", help="Training text. Repeatable."),
    click.option(
        "--weight",
        multiple=True,
        type=float,
        help="How often an epoch holds each pair: one for each --train, in order.",
    ),
    click.option("--valid", metavar="CORPUS", help="Default: a part held out from --train."),
    click.option(
        "--gate",
        multiple=True,
        metavar="CORPUS",
        help="A set that a model must do well on to be pushed. Repeatable. Default: --valid.",
    ),
    click.option("--langs", help="Source and target, like en-de or en:pt-BR."),
    click.option(
        "--preset",
        help="tiny, small, base or big. Default: with train.minutes, the run chooses; else tiny.",
    ),
    click.option("--init-from", metavar="MODEL", help="Fine-tune this model, with its vocabulary."),
    reading_options,
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any setting, like train.minutes=30. Repeatable.",
    ),
)


def settings_from(recipe: str | None, assignments: tuple[str, ...], **flags: Any) -> "Settings":
    """The settings that the values of `settings_options` stand for."""
    from keras_transformer.config import load_settings, parse_assignment
    from keras_transformer.corpus.sources import two_columns

    train, weights = flags["train"], flags["weight"]
    if weights:
        if len(weights) != len(train):
            raise UserError(
                f"Give one --weight for each --train, not {len(weights)} for {len(train)}."
            )
        train = [{"path": path, "weight": w} for path, w in zip(train, weights, strict=True)]
    named = {
        "preset": flags["preset"],
        "data.train": train,
        "data.columns": two_columns(flags["columns"]),
        "train.init_from": flags["init_from"],
        **{f"data.{key}": flags[key] for key in ("valid", "gate", "langs")},
        "data.encoding": flags["encoding"] if _was_typed("encoding") else None,
    }
    given = {key: value for key, value in named.items() if value}
    return load_settings(recipe, given | dict(map(parse_assignment, assignments)))


def _was_typed(option: str) -> bool:
    source = click.get_current_context().get_parameter_source(option)
    return source == click.core.ParameterSource.COMMANDLINE


@contextlib.contextmanager
def logging_into(out: str) -> Iterator[None]:
    """Sends framework noise to `run.log` in a model's home; for a remote home, to a local file."""
    if "://" in out:
        descriptor, path = tempfile.mkstemp(prefix="keras-transformer-", suffix=".log")
        os.close(descriptor)
        console.say(f"Framework log: {path}")
    elif os.path.isfile(out):
        raise UserError(f"--out {out} is a file, not a directory.")
    else:
        Path(out).mkdir(parents=True, exist_ok=True)
        path = os.path.join(out, "run.log")
    with console.framework_noise_to(path):
        yield
