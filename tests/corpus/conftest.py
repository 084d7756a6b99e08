import pytest
from xopen import xopen

from keras_transformer.corpus import read_corpus


@pytest.fixture
def write(tmp_path):
    """Writes a file byte for byte, compressed if its name says so."""

    def write(name, content):
        with xopen(tmp_path / name, "wb", threads=0) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def load(write):
    """The pairs of a file with the given name and content."""

    def load(name, content, langs="en-de", **options):
        return list(read_corpus(write(name, content), langs, **options))

    return load


@pytest.fixture
def aligned(write, tmp_path):
    """Writes pairs as two aligned files and returns their prefix."""

    def aligned(name, pairs):
        for side, code in enumerate(("en", "de")):
            write(f"{name}.{code}", "".join(f"{pair[side]}\n" for pair in pairs))
        return str(tmp_path / name)

    return aligned
