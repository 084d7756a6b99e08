"""Pusher: makes a blessed candidate the next version, and writes the report either way."""

import json
import posixpath
from typing import Any

from tfx import components
from tfx.components.pusher import executor
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel
from tfx.v1.proto import PushDestination

from keras_transformer import storage
from keras_transformer.runs.gate import Evaluation
from keras_transformer.runs.release import release
from keras_transformer_pipeline.beam_jobs import Artifacts
from keras_transformer_pipeline.components.evaluator import EVALUATION_FILE
from keras_transformer_pipeline.intake import open_attempt


class Executor(executor.Executor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [blessing], [pushed] = inputs["model_blessing"], outputs["pushed_model"]
        attempt = open_attempt(json.loads(properties["custom_config"]))
        scores = storage.read_bytes(storage.join(blessing.uri, EVALUATION_FILE))
        evaluation = Evaluation.model_validate_json(scores)
        result = release(attempt, self.GetModelPath(inputs), evaluation, self.CheckBlessing(inputs))
        if result.path is None:
            self._MarkNotPushed(pushed)
        else:
            self._MarkPushed(pushed, result.path, posixpath.basename(result.path))


class Pusher(components.Pusher):
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)

    def __init__(self, model: BaseChannel, blessing: BaseChannel, revision: str) -> None:
        # The destination is the attempt's home.
        super().__init__(model, blessing, push_destination=PushDestination())
        self.exec_properties["custom_config"] = revision
