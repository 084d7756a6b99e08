"""`versions`, `rollback` and `prune`."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from keras_transformer import console

if TYPE_CHECKING:
    from keras_transformer.runs.versions import Versions

_home_argument = click.argument("home", metavar="DIR")


@contextlib.contextmanager
def _versions_of(home: str) -> Iterator["Versions"]:
    with console.framework_noise_to():
        from keras_transformer.runs.versions import Versions

        found = Versions(home)
        found.require_any()
        yield found


@click.command()
@_home_argument
@click.option("--json", "as_json", is_flag=True, help="Print the whole manifests as JSON.")
def versions(home: str, as_json: bool) -> None:
    """List the versions in DIR, with their scores."""
    import json

    with _versions_of(home) as found:
        states = dict.fromkeys(found.numbers(), "earlier") | {found.numbers()[-1]: "live"}
        states |= dict.fromkeys(found.rolled_back(), "rolled back")
        rows: list[dict[str, Any]] = [
            found.manifest(n) | {"version": n, "state": states[n]} for n in sorted(states)
        ]
    if as_json:
        click.echo(json.dumps(rows, indent=2, ensure_ascii=False))
        return
    layout = "{:<8} {:<12} {:<26} {:<13} {:<7} {}"
    click.echo(layout.format("version", "state", "created", "attempt", "parent", "BLEU"))
    for row in rows:
        scores = ", ".join(f"{s['bleu']:.2f} ({name})" for name, s in row.get("scores", {}).items())
        cells = [row.get(key) for key in ("version", "state", "created", "attempt", "parent")]
        click.echo(layout.format(*(cell or "-" for cell in [*cells, scores])))


@click.command()
@_home_argument
def rollback(home: str) -> None:
    """Withdraw the live version, so that servers go back to the one before."""
    with _versions_of(home) as found:
        withdrawn, live = found.roll_back()
    click.echo(f"Rolled back version {withdrawn}; version {live} is live.")


@click.command()
@_home_argument
@click.option("--keep", default=2, show_default=True, help="How many of the newest to keep.")
def prune(home: str, keep: int) -> None:
    """Delete old versions. The live one and the one before always stay."""
    with _versions_of(home) as found:
        deleted = found.prune(keep)
    click.echo(
        f"Deleted versions: {', '.join(map(str, deleted))}." if deleted else "Nothing to prune."
    )
