"""The whole path from corpus to pushed model on this machine, with TFX."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from keras_transformer import storage
from keras_transformer.config import Settings
from keras_transformer.runs import workflow
from keras_transformer.runs.release import Release, last_release
from keras_transformer.training.distribution import is_chief
from keras_transformer_pipeline.devices import process_strategy
from keras_transformer_pipeline.intake import open_attempt, pipeline_directory, planned
from keras_transformer_pipeline.staging import Staging


def run_pipeline(
    settings: Settings, out: storage.Location, beam_options: Sequence[str] = ()
) -> Release | None:
    """Does what `keras_transformer.train` does, with the same result and the same errors.

    >>> settings = load_settings(overrides={"data.langs": "en-de", "data.train": ["data/train"]})
    >>> run_pipeline(settings, "out", ["direct_running_mode=multi_processing"])
    """
    if not is_chief():
        # The chief alone runs the steps; the other workers join its Trainer with the same batches.
        with tempfile.TemporaryDirectory() as scratch:
            data = Staging(settings.data, Path(scratch)).local
            return workflow.train(settings.model_copy(update={"data": data}), out)
    process_strategy(settings.train.cpu_devices)
    with planned(settings, out) as plan:
        # Importing TFX takes long, so a mistake in a corpus is reported before it.
        from keras_transformer_pipeline.local_runner import run_steps

        run_steps(plan, pipeline_directory(out), beam_options)
        result = last_release(open_attempt(json.loads(plan.revision)))
    result.announce(out)
    return result
