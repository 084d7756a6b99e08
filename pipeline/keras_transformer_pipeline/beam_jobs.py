"""How the data steps run on Apache Beam."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.types import Artifact, artifact_utils

from keras_transformer import storage
from keras_transformer.errors import UserError
from keras_transformer_pipeline.shards import shard_paths, split_directory

# Beam's own default, DirectRunner, first downloads and starts a program from the internet.
IN_PROCESS_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"

Artifacts = dict[str, list[Artifact]]


def beam_flags(options: Iterable[str]) -> list[str]:
    """Beam's command line for options that are written with or without their dashes."""
    flags = [f"--{option.removeprefix('--')}" for option in options]
    try:
        PipelineOptions(flags).get_all_options()
    except SystemExit:  # argparse's way of refusing a value
        names = ", ".join(flag.partition("=")[0] for flag in flags)
        raise UserError(f"Beam refuses the value of one of its options: {names}.") from None
    return flags


class BeamExecutor(BaseBeamExecutor):
    """Leaves the workers' packages to the user's options.

    Given any option, TFX would build and ship a copy of itself, which lacks this project.
    """

    def __init__(self, context: BaseBeamExecutor.Context) -> None:
        self._flags = list(map(str, context.beam_pipeline_args or []))
        context.beam_pipeline_args = []
        super().__init__(context)

    def _make_beam_pipeline(self) -> beam.Pipeline:
        options = PipelineOptions(self._flags)
        runner = options.view_as(StandardOptions).runner or IN_PROCESS_RUNNER
        try:
            return beam.Pipeline(runner, options)
        except ValueError as error:
            raise UserError(f"Beam refuses its options: {' '.join(str(error).split())}") from error

    def convert_shards(
        self,
        source: str,
        destination: Artifact,
        splits: Sequence[str],
        convert: Callable[..., None],
        *arguments: str,
    ) -> None:
        """Calls `convert(shard, new_shard, *arguments)` on the workers for each shard."""
        destination.split_names = artifact_utils.encode_split_names(list(splits))
        jobs = [
            (path, storage.join(split_directory(destination.uri, split), _shard_name(path)))
            for split in splits
            for path in shard_paths(split_directory(source, split))
        ]
        with self._make_beam_pipeline() as pipeline:
            pipeline | beam.Create(jobs) | beam.Map(lambda paths: convert(*paths, *arguments))


def _shard_name(source: str) -> str:
    return f"{PurePosixPath(source).stem}.gz"
