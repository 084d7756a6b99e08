"""The top-level command: finds sub-commands and turns failures into one sentence."""

import os
import sys
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import click

from keras_transformer.console import say
from keras_transformer.cores import fastest_environment
from keras_transformer.errors import RunError, UserError

_BUILT_IN = {
    "train": "train",
    "translate": "translate",
    "evaluate": "evaluate",
    "score": "inspection",
    "attention": "inspection",
    "export": "export",
    "versions": "versions",
    "rollback": "versions",
    "prune": "versions",
    "data": "data",
}


def _added_commands() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="keras_transformer.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_BUILT_IN, *_added_commands()]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in _BUILT_IN:
            return resolve_name(f"keras_transformer.cli.{_BUILT_IN[name]}:{name}")
        target = _added_commands().get(name)
        return resolve_name(target) if target else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, RunError) as error:
            say(f"Error: {error}")
            sys.exit(error.exit_status)
        except click.UsageError as error:
            say(f"Error: {error.format_message()}")
            sys.exit(UserError.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of our output has gone
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            say(f"Error: {where}{error.strerror or error}.")
            sys.exit(UserError.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="keras-transformer-nmt")
def main() -> None:
    """Train, evaluate and serve Transformer translation models."""
    training = click.get_current_context().invoked_subcommand in ("train", "pipeline")
    for name, value in fastest_environment(training).items():
        os.environ.setdefault(name, value)
