"""Typed settings, and how preset, recipe and flags combine into them."""

import difflib
import tomllib
from collections.abc import Mapping, Set
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from keras_transformer.corpus.settings import DataSettings, Section
from keras_transformer.errors import UserError
from keras_transformer.langs import Langs

MAX_BEAM_SIZE = 16
MAX_LENGTH_PENALTY = 5.0
PRESETS = tomllib.loads(files(__package__).joinpath("presets.toml").read_text())
# In place of the preset's values, whose rates would wreck a trained model.
_FINE_TUNING = {"model": {"dropout": 0.1}, "train": {"peak_rate": 0.0005, "warmup_steps": 100}}
# With no preset, these keys are open unless given. A run that begins with minutes chooses them.
_OPEN_SHAPE_KEYS = (
    "preset",
    *(f"model.{key}" for key in ("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads")),
)
_OPEN_KEYS = (
    "vocab.size",
    "model.dropout",
    *(f"train.{key}" for key in ("piece_dropout", "optimizer", "weight_decay", "schedule")),
    *(f"train.{key}" for key in ("batch_tokens", "warmup_steps", "peak_rate")),
    *(f"train.{key}" for key in ("join_until", "reverse_until", "checkpoint_steps", "patience")),
)
_OPEN_WITH_MINUTES = ("train.steps", "train.gigaflops")

Precision = Literal["float32", "bfloat16", "float16"]
SectionT = TypeVar("SectionT", bound=BaseModel)


class ModelSettings(Section):
    encoder_layers: int = Field(gt=0)
    decoder_layers: int = Field(gt=0)
    d_model: int = Field(gt=0, multiple_of=2)
    d_ff: int = Field(gt=0)
    heads: int = Field(gt=0)
    d_k: int | None = Field(None, gt=0)  # d_model / heads unless set
    d_v: int | None = Field(None, gt=0)
    dropout: float = Field(ge=0, lt=1)
    norm: Literal["post", "pre"]
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    max_positions: int = Field(1024, ge=128)

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if None in (self.d_k, self.d_v) and self.d_model % self.heads:
            raise ValueError("heads must divide d_model, unless d_k and d_v are set")
        return self


class VocabSettings(Section):
    size: int = Field(gt=0)
    algorithm: Literal["bpe", "unigram"] = "bpe"
    sample_pairs: int = Field(200_000, gt=0)


class TrainSettings(Section):
    steps: int | None = Field(None, gt=0)
    minutes: float | None = Field(None, gt=0)
    batch_tokens: int = Field(gt=0)
    device_tokens: int = Field(4096, gt=0)
    cpu_devices: int | None = Field(None, gt=0)
    max_pieces: int = Field(256, gt=0)
    warmup_steps: int = Field(gt=0)
    peak_rate: float | None = Field(None, gt=0)
    schedule: Literal["paper", "linear"] = "paper"
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: float = Field(0.0, ge=0)
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    checkpoint_steps: int = Field(gt=0)
    average_checkpoints: int = Field(gt=0)
    patience: int = Field(0, ge=0)  # checkpoints without a better validation loss; 0: no limit
    bleu_sentences: int = Field(200, ge=0)
    piece_dropout: float = Field(0.0, ge=0, lt=1)
    join_until: float = Field(0.0, ge=0, le=1)  # shares of the budget
    reverse_until: float = Field(0.0, ge=0, le=0.9)
    slot_share: float = Field(0.12, ge=0, le=1)
    precision: Literal["auto"] | Precision = "auto"
    seed: int = Field(1, ge=0, lt=2**31)
    init_from: str | None = None
    tune_length_penalty: bool = False
    gigaflops: float | None = Field(None, gt=0)  # the speed that automatic settings count on


class DecodeSettings(Section):
    beam_size: int = Field(4, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = Field(0.6, ge=0, le=MAX_LENGTH_PENALTY)
    extra_length: int = Field(50, ge=1)
    plain_text: bool = False  # hand each line to the model whole, protecting nothing
    exact: bool = False  # take no shortcuts, however little they cost


class GateSettings(Section):
    min_bleu: float | None = Field(None, ge=0)  # unless set: better than copying the source
    max_drop: float = Field(0.5, ge=0)


class Settings(Section):
    preset: str
    data: DataSettings
    model: ModelSettings
    vocab: VocabSettings
    train: TrainSettings
    decode: DecodeSettings = DecodeSettings()
    gate: GateSettings = GateSettings()
    automatic: tuple[str, ...] = ()  # dotted keys whose values a run may choose

    @property
    def langs(self) -> Langs:
        return Langs.parse(self.data.langs)

    @property
    def withheld(self) -> list[str] | None:
        """The keys that the user took out of the run's choice; `None` if it chooses nothing."""
        choosable = {*_OPEN_SHAPE_KEYS, *_OPEN_KEYS}
        chosen = choosable.intersection(self.automatic)
        return sorted(choosable - chosen) if chosen else None


def preset_values(name: str) -> dict[str, Any]:
    if not isinstance(name, str) or name not in PRESETS:
        raise UserError(f"Unknown preset {name!r}; choose one of {', '.join(PRESETS)}.")
    return PRESETS[name]


def load_settings(
    recipe: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Combines a preset, then a TOML recipe, then `overrides` with dotted keys.

    >>> load_settings(overrides={"data.langs": "en-de", "data.train": ["data/train"]})
    """
    given = [_read_recipe(Path(recipe)) if recipe else {}, _nest(overrides or {})]
    wanted = dotted(_merge(*given))
    if "automatic" in wanted:
        raise UserError("Unknown setting automatic; a run chooses when it is given no preset.")
    preset = _merge(*given).get("preset", "tiny")
    values = {"preset": preset, **preset_values(preset)}
    if wanted.get("train.init_from"):
        values = _merge(values, _FINE_TUNING)
    for layer in given:
        train = layer.get("train")
        if isinstance(train, dict) and {"steps", "minutes"} & set(train):
            # A budget replaces the one beneath it, or asking for an hour could end in minutes.
            layer["train"] = {"steps": None, "minutes": None, **train}
        values = _merge(values, layer)
    for key in ("langs", "train"):
        if isinstance(data := values.get("data", {}), dict) and not data.get(key):
            raise UserError(f"--{key} is missing; give it, or data.{key} in a recipe.")
    settings = validated(Settings, values)
    Langs.parse(settings.data.langs)
    if settings.train.steps is None and settings.train.minutes is None:
        raise UserError("Set train.steps or train.minutes.")
    return with_values(settings, _left_to_the_run(settings.train, wanted.keys()))


def _left_to_the_run(train: TrainSettings, given: Set[str]) -> dict[str, Any]:
    automatic: list[str] = []
    if not train.init_from and "preset" not in given:
        own_shape = {key for key in given if key.startswith("model.")} - {"model.dropout"}
        keys = [*(() if own_shape else _OPEN_SHAPE_KEYS), *_OPEN_KEYS]
        keys += _OPEN_WITH_MINUTES if train.minutes else ()
        automatic = [key for key in keys if key not in given]
    tune = train.init_from or (train.minutes and "preset" not in given)
    if tune and not given & {"decode.length_penalty", "train.tune_length_penalty"}:
        return {"automatic": automatic, "train.tune_length_penalty": True}
    return {"automatic": automatic}


def with_values(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """`settings` with other values under some dotted keys."""
    return validated(Settings, _merge(settings.model_dump(), _nest(changes)))


def dotted(nested: Mapping[str, Any]) -> dict[str, Any]:
    """`{"train": {"steps": 5}}` becomes `{"train.steps": 5}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in dotted(value).items()}
        else:
            flat[key] = value
    return flat


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """Splits `KEY=VALUE`. Lists and tables are TOML; the key's type decides about the rest."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not key or not equals:
        raise UserError(f"--set needs KEY=VALUE, not {assignment!r}.")
    if not value.startswith(("[", "{", '"')):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"The value of {key} is not valid TOML: {value}.") from error


def validated(section: type[SectionT], values: Mapping[str, Any]) -> SectionT:
    """Builds settings, turning the first complaint into one sentence that names the key."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        if problem["type"] == "extra_forbidden":
            if isinstance(problem["input"], dict) and problem["input"]:
                key = f"{key}.{next(iter(problem['input']))}"
            close = difflib.get_close_matches(key, _keys(section), n=1)
            hint = f"; did you mean {close[0]}?" if close else "."
            raise UserError(f"Unknown setting {key}{hint}") from None
        reason = problem["msg"].removeprefix("Value error, ")
        raise UserError(f"Invalid setting {key or 'values'}: {reason}.") from None


def _keys(section: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        inner = field.annotation
        nested = isinstance(inner, type) and issubclass(inner, BaseModel)
        keys += [f"{name}.{key}" for key in _keys(inner)] if nested else [name]  # type: ignore[arg-type]
    return keys


def _read_recipe(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the recipe {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"The recipe {path} is not valid UTF-8 TOML: {error}.") from error


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = _merge(nested, value)
    return nested


def _merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged
