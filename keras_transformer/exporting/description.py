"""What an export says about itself: its languages, shape and search settings."""

from typing import Any

from keras_transformer import storage

EXTRAS = "assets.extra"
FORMAT_VERSION = 1


def write_description(saved_model: storage.Location, description: dict[str, Any]) -> None:
    storage.write_record(
        storage.join(saved_model, EXTRAS, "model.json"), description, FORMAT_VERSION
    )


def read_description(saved_model: storage.Location) -> dict[str, Any]:
    return storage.read_record(storage.join(saved_model, EXTRAS, "model.json"), FORMAT_VERSION)
