"""One small model, trained once on the synthetic corpus, for every test that needs a real one."""

import shutil

import filelock
import pytest
from hypothesis import settings

from keras_transformer.corpus.synthetic import write_demo_corpus
from tests.commands import SMALL_MODEL, run_command

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _made_once(tmp_path_factory, worker_id, name, make):
    base = tmp_path_factory.getbasetemp()
    path = (base if worker_id == "master" else base.parent) / name
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            try:
                make(path)
            except BaseException:
                shutil.rmtree(path, ignore_errors=True)
                raise
    return path


@pytest.fixture(scope="session")
def demo_corpus(tmp_path_factory, worker_id):
    """A directory with `train`, `valid` and `test` in English and German."""

    def make(path):
        write_demo_corpus(path, train=8000, valid=100, test=200)

    return _made_once(tmp_path_factory, worker_id, "corpus", make)


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory, worker_id, demo_corpus):
    """A run's directory with `serving/1`. Copy it before changing it."""

    def make(path):
        run_command(
            *("train", "--train", demo_corpus / "train", "--valid", demo_corpus / "valid"),
            *("--langs", "en-de", "--out", path, *SMALL_MODEL),
            *("--set", "train.steps=400", "--set", "train.slot_share=0.3"),
        )

    return _made_once(tmp_path_factory, worker_id, "home", make)
