"""Which corpora a run reads, and how."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Section(BaseModel):
    """A group of settings: immutable, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CorpusSource(Section):
    """One corpus: a prefix, a two-language file, an http(s) URL or `tfds:NAME`."""

    path: str
    weight: float = Field(1.0, gt=0)
    sha256: str | dict[str, str] | None = None  # of one file, or by language for a prefix

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class DataSettings(Section):
    langs: str
    train: tuple[CorpusSource, ...]
    valid: CorpusSource | None = None
    gate: tuple[CorpusSource, ...] = ()
    encoding: str = "utf-8"
    columns: tuple[str, str] | None = None
