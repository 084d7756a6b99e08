from typing import ClassVar

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

from keras_transformer.corpus import read_corpus
from keras_transformer.errors import UserError

SPLITS = {"train": [(f"dog {n}", f"Hündin {n}") for n in range(10)], "validation": [("a", "b")]}


class PocketTranslate(tfds.core.GeneratorBasedBuilder):
    """Shaped like wmt14_translate: one `de-en` config with a Translation feature."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name="de-en")]

    def _info(self):
        features = tfds.features.Translation(languages=("de", "en"))
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        return {split: self._generate_examples(pairs) for split, pairs in SPLITS.items()}

    def _generate_examples(self, pairs):
        for key, (english, german) in enumerate(pairs):
            yield key, {"en": english, "de": german}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)


def test_a_dataset_is_prepared_and_read_by_split(tmp_path, capsys):
    train = read_corpus("tfds:pocket_translate/de-en", "en-de")
    assert sorted(train) == SPLITS["train"]
    assert list(train) == list(train)
    assert (tmp_path / "pocket_translate").is_dir()
    assert capsys.readouterr().out == ""
    assert list(read_corpus("tfds:pocket_translate/de-en:1.0.0:validation", "de-en")) == [
        ("b", "a")
    ]
    assert len(list(read_corpus("tfds:pocket_translate/de-en:train[:3]", "en-de"))) == 3
    with pytest.raises(UserError, match=r"Unknown split.*dev"):
        list(read_corpus("tfds:pocket_translate/de-en:dev", "en-de"))


@pytest.mark.parametrize("language", ["de", "fr"])
def test_wmt14_is_checked_without_a_download(language):
    name = f"tfds:wmt14_translate/{language}-en:validation"
    assert read_corpus(name, f"en-{language}").name == name
    with pytest.raises(UserError, match=f"'{language}'"):
        read_corpus(name, "en-it")


def test_an_unknown_config_lists_the_real_ones():
    with pytest.raises(UserError, match="its configs are cs-en, de-en, fr-en"):
        read_corpus("tfds:wmt14_translate/en-de", "en-de")


def test_an_unknown_dataset_is_one_sentence():
    with pytest.raises(UserError, match=r"^Could not load tfds:nowhere: [^\n]*not found\.$"):
        read_corpus("tfds:nowhere", "en-de")
