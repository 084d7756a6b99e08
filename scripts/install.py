"""Installs the project, editable and with its development tools, into the running Python.

Where the pinned list fits, it is installed as it stands, because pip cannot resolve TFX on a
glibc older than 2.39. Elsewhere pip resolves the project, with TFX if that has wheels there.
"""

import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The releases that TFX 1.21 asks for need glibc 2.39. These work in their place.
FOR_OLDER_GLIBC = {"ml-metadata": "1.17.1", "tensorflow-data-validation": "1.16.1"}


def install(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", *arguments]
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit("The install failed; pip's message above says why.")


def main() -> None:
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        sys.exit("Python 3.11, 3.12 or 3.13 is needed; name one, as in `make PYTHON=python3.11`.")
    library, version = platform.libc_ver()
    has_tfx_wheels = library == "glibc" and platform.machine() == "x86_64"
    new_glibc = has_tfx_wheels and tuple(map(int, version.split(".")[:2])) >= (2, 39)
    print("Installing into .venv; this takes a few minutes.", file=sys.stderr)
    if has_tfx_wheels and sys.version_info[:2] == (3, 11):
        pins = dict(line.split("==") for line in (ROOT / "requirements.txt").read_text().split())
        pins |= {} if new_glibc else FOR_OLDER_GLIBC
        install("--no-deps", *(f"{name}=={pin}" for name, pin in pins.items()))
        install("--no-deps", "--editable", ".")
    else:
        install("--editable", ".[dev,pipeline]" if new_glibc else ".[dev]")


if __name__ == "__main__":
    main()
