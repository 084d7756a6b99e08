"""Settings as a spec carries them: the corpora as run-time parameters, the rest as a constant."""

import json
from collections.abc import Mapping
from typing import Any

from keras_transformer.config import Settings, validated
from keras_transformer.corpus import CorpusSource, corpus_name
from keras_transformer.errors import UserError

CORPUS_KEYS = ("train", "valid", "gate")


def fixed_settings(settings: Settings) -> str:
    return settings.model_dump_json(exclude={"data": set(CORPUS_KEYS)})


def corpus_parameters(settings: Settings) -> dict[str, str]:
    """Each is empty, one path, or a JSON list of paths and tables as in a recipe."""
    data = settings.data
    sources = (data.train, (data.valid,) if data.valid else (), data.gate)
    parameters = {}
    for key, corpora in zip(CORPUS_KEYS, sources, strict=True):
        values = list(map(_shortest, corpora))
        value = values[0] if len(values) == 1 else values or ""
        plain = isinstance(value, str) and not _is_json(value)
        parameters[key] = str(value) if plain else json.dumps(values)
    return parameters


def settings_at_run_time(fixed: str, parameters: Mapping[str, str]) -> Settings:
    values = json.loads(fixed)
    train, valid, gate = (_corpora(key, parameters.get(key, "")) for key in CORPUS_KEYS)
    if len(valid) > 1:
        raise UserError("The parameter valid must name at most one corpus.")
    values["data"] |= {"train": train, "valid": valid[0] if valid else None, "gate": gate}
    return validated(Settings, values)


def _shortest(source: CorpusSource) -> str | dict[str, Any]:
    if (name := corpus_name(source.path)) != source.path:
        raise UserError(
            f"The password or query of {name} would be stored in the spec and in every run's "
            "metadata; copy the corpus to the bucket or volume instead."
        )
    table = source.model_dump(exclude_defaults=True)
    return table if len(table) > 1 else source.path


def _is_json(value: str) -> bool:
    return value.startswith("[")


def _corpora(key: str, value: str) -> list[Any]:
    if not _is_json(value):
        return [value] if value else []
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        raise UserError(f"The parameter {key} is not a valid JSON list: {error}.") from None
