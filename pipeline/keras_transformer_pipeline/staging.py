"""Local copies of corpora at URIs that only TensorFlow's file layer can read, such as gs://."""

import posixpath
from pathlib import Path

import tensorflow as tf

from keras_transformer import storage
from keras_transformer.corpus import (
    CorpusSource,
    DataReport,
    DataSettings,
    PreparedData,
    corpus_name,
    prepare_data,
)
from keras_transformer.corpus.downloads import is_url
from keras_transformer.corpus.sources import LANG
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs


def require_known_scheme(location: str) -> None:
    scheme = location.partition("://")[0]
    if not storage.is_local(location) and scheme not in tf.io.gfile.get_registered_schemes():
        raise UserError(
            f"TensorFlow has no file system for {scheme}://, "
            f"so it cannot open {corpus_name(location)}."
        )


class Staging:
    """Copies the remote corpora of `settings` into `scratch`; `local` names the copies."""

    def __init__(self, settings: DataSettings, scratch: Path) -> None:
        self._scratch, self._langs = scratch, Langs.parse(settings.langs)
        self._copies: dict[str, str] = {}  # local folders, by the remote ones that they stand for
        self.local = settings.model_copy(
            update={
                "train": tuple(map(self._staged, settings.train)),
                "valid": settings.valid and self._staged(settings.valid),
                "gate": tuple(map(self._staged, settings.gate)),
            }
        )

    def prepare(self) -> tuple[PreparedData, DataReport]:
        """`prepare_data` on the copies. Its errors and the report name the originals."""
        try:
            data = prepare_data(self.local, self._scratch / "data")
        except UserError as error:
            raise UserError(self._as_given(str(error))) from error
        report = data.report.model_copy(deep=True)
        for corpus in (*report.train, report.valid, *report.gates):
            corpus.name = self._as_given(corpus.name)
        return data, report

    def _staged(self, source: CorpusSource) -> CorpusSource:
        if storage.is_local(source.path) or is_url(source.path):
            return source
        require_known_scheme(source.path)
        for code in self._langs if LANG in source.path else self._langs[:1]:
            folder, prefix = posixpath.split(source.path.replace(LANG, code))
            for name in storage.children(folder):
                remote = storage.join(folder, name)
                # The reader decides which of these it wants: train.en.gz, train.de.txt, train.tsv.
                wanted = f"{name}.".startswith(f"{prefix.removesuffix('.')}.")
                if wanted and not storage.is_directory(remote):
                    storage.copy_file(remote, self._copy_of(remote))
        return source.model_copy(update={"path": self._copy_of(source.path)})

    def _copy_of(self, uri: str) -> str:
        scheme, _, rest = uri.partition("://")
        start = f"{scheme}://" + "/" * rest.startswith("/")
        folder = self._copies.setdefault(start, f"{self._scratch}/copies-{len(self._copies)}/")
        return folder + rest.lstrip("/")

    def _as_given(self, text: str) -> str:
        for start, folder in self._copies.items():
            text = text.replace(folder, start)
        return text
