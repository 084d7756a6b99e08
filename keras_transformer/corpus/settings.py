"""Which corpora a run reads, and how."""

import os
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Section(BaseModel):
    """A group of settings: immutable, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CorpusSource(Section):
    """One corpus: a prefix, a two-language file, an http(s) URL or `tfds:NAME`."""

    path: str
    weight: float = Field(default=1.0, gt=0)
    sha256: str | dict[str, str] | None = None  # of one file, or by language for a prefix
    encoding: str | None = None  # these two take the place of `DataSettings`' own
    columns: tuple[str, str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": os.fspath(value)} if isinstance(value, str | os.PathLike) else value


class CleaningSettings(Section):
    """Which training pairs are dropped. A limit of 0 turns its rule off."""

    max_length: int = Field(default=1000, ge=0)
    max_length_ratio: float = Field(default=3.0, ge=0)
    drop_duplicates: bool = True


class DataSettings(CleaningSettings):
    langs: str
    train: tuple[CorpusSource, ...]
    valid: CorpusSource | None = None
    gate: tuple[CorpusSource, ...] = ()
    encoding: str = "utf-8"
    columns: tuple[str, str] | None = None
