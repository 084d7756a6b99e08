"""Corpus files fetched over HTTP, checked against their SHA-256 and cached by it."""

import hashlib
import os
import re
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from keras_transformer.console import progress, say
from keras_transformer.errors import UserError

_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 20


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def without_credentials(url: str) -> str:
    """A URL less its user, password and query, any of which may be secret."""
    return re.split("[?#]", re.sub("://[^/?]*@", "://", url, count=1))[0]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_sha256(path: Path, expected: str, name: str) -> None:
    if (actual := file_sha256(path)) != expected.lower():
        raise UserError(f"{name} has SHA-256 {actual}, but its sha256 setting says {expected}.")


def download(url: str, sha256: str | None) -> Path:
    """The cached copy of a URL, fetched first if it is missing or damaged."""
    name = without_credentials(url)
    if not sha256 or not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise UserError(
            f"{name} needs its SHA-256 (64 hex digits) in a recipe, like "
            '{ path = "https://...", sha256 = "..." }.'
        )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "keras-transformer" / "downloads" / sha256.lower()
    # The file keeps its name, which tells its format.
    path = folder / (Path(unquote(urlsplit(name).path)).name.lstrip(".") or "download")
    if path.is_file() and file_sha256(path) == sha256.lower():
        return path
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, "partial")
        _fetch(url, name, partial)
        require_sha256(partial, sha256, name)
        folder.mkdir(exist_ok=True)
        partial.replace(path)
    return path


def _fetch(url: str, name: str, path: Path) -> None:
    import requests
    import urllib3

    say(f"Downloading {name}")
    # The hash is of the file as published, so a .gz must not be unpacked on its way here.
    as_published = {"Accept-Encoding": "identity"}
    try:
        with requests.get(
            url, headers=as_published, stream=True, timeout=_TIMEOUT_SECONDS
        ) as reply:
            if not reply.ok:
                raise UserError(f"Could not download {name}: {reply.status_code} {reply.reason}.")
            with path.open("wb") as file, progress() as show:
                for block in reply.raw.stream(_BLOCK_BYTES, decode_content=False):
                    file.write(block)
                    show(f"Downloading {name}: {file.tell() / 1e6:,.0f} MB")
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        # The libraries' own messages repeat the URL with its secrets.
        kind = type(error).__name__
        raise UserError(f"Could not download {name}: the connection failed ({kind}).") from None
