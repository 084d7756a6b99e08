"""Installs the project, editable and with its development tools, into a virtual environment.

Any Python 3 can run this. It fetches uv, which finds or downloads the Python that is needed.
"""

import argparse
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LATEST_PYTHON = (ROOT / ".python-version").read_text().strip()

# The releases that TFX 1.21 asks for need glibc 2.39. These work in their place, up to Python 3.11.
FOR_OLDER_GLIBC = {"ml-metadata": "1.17.1", "tensorflow-data-validation": "1.16.1"}


def run(*command: object) -> None:
    if subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit("The install failed; the message above says why.")


def with_tfx(glibc: str) -> "tuple[str, list[str]]":
    """The newest Python that TFX has wheels for on this glibc, and what to install into it."""
    is_new = tuple(map(int, glibc.split(".")[:2])) >= (2, 39)
    python = "3.13" if is_new else "3.11"
    lines = (ROOT / f"requirements/tfx-{python}.txt").read_text().split()
    pins = dict(line.split("==") for line in lines)
    pins.update({} if is_new else FOR_OLDER_GLIBC)
    return python, ["--no-deps", "--editable", ".", *map("==".join, pins.items())]


def without_tfx() -> "tuple[str, list[str]]":
    return LATEST_PYTHON, ["--editable", ".[dev]", "--constraints", "requirements/latest.txt"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment")
    parser.add_argument("--latest", action="store_true", help="newest releases, and so no TFX")
    arguments = parser.parse_args()
    library, version = platform.libc_ver()
    has_tfx_wheels = library == "glibc" and platform.machine() == "x86_64"
    python, packages = (
        with_tfx(version) if has_tfx_wheels and not arguments.latest else without_tfx()
    )

    environment = arguments.environment
    print(f"Installing into {environment}, with Python {python}.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", scratch, "uv")
        uv = [Path(scratch, "bin", "uv"), "--quiet"]
        run(*uv, "venv", "--allow-existing", "--seed", "--python", python, environment)
        # Without bytecode, importing TFX takes twice as long.
        run(
            *uv,
            "pip",
            "install",
            "--compile-bytecode",
            "--python",
            f"{environment}/bin/python",
            *packages,
        )


if __name__ == "__main__":
    main()
