"""Runs the steps on LocalDagRunner, with ML Metadata in SQLite."""

import contextlib
import copy
import datetime
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ml_metadata.proto import ConnectionConfig, Execution
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration import metadata, pipeline
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter

from keras_transformer import console, storage
from keras_transformer.errors import RunError
from keras_transformer_pipeline.beam_jobs import beam_flags
from keras_transformer_pipeline.dag import NEVER_CACHED, PIPELINE_NAME, make_steps
from keras_transformer_pipeline.intake import Plan


def run_steps(plan: Plan, directory: str, beam_options: Sequence[str]) -> None:
    steps = make_steps(plan, beam_flags(beam_options))
    run_id = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d-%H%M%S-%f")
    with _local_database(storage.join(directory, "metadata.sqlite")) as database:
        connection = metadata.sqlite_metadata_connection_config(database)
        root = storage.join(directory, "artifacts", run_id)
        whole = compiler.Compiler().compile(
            pipeline.Pipeline(PIPELINE_NAME, root, connection, steps)
        )
        substitute_runtime_parameter(whole, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
        # The runner reports nothing as it goes, so it gets the steps of one run one at a time.
        for step in steps:
            console.say(f"[{step.id}] starting")
            started = time.monotonic()
            LocalDagRunner().run_with_ir(_only(step.id, whole))
            state = _last_state(connection, run_id)
            if state == Execution.CACHED:
                console.say(f"[{step.id}] cached")
            elif state == Execution.COMPLETE:
                console.say(f"[{step.id}] done in {console.duration(time.monotonic() - started)}")
            else:
                raise RunError(f"{step.id} did not find its inputs; delete {directory} and retry.")


def _only(step: str, whole: Any) -> Any:
    """A copy of a compiled pipeline that skips all other steps."""
    part = copy.deepcopy(whole)
    for node in (entry.pipeline_node for entry in part.nodes):
        node.execution_options.caching_options.enable_cache = step not in NEVER_CACHED
        if node.node_info.id != step:
            node.execution_options.skip.SetInParent()
    return part


def _last_state(connection: ConnectionConfig, run_id: str) -> int:
    with metadata.Metadata(connection) as handle:
        run = handle.store.get_context_by_type_and_name(
            constants.PIPELINE_RUN_CONTEXT_TYPE_NAME, run_id
        )
        assert run
        executions = handle.store.get_executions_by_context(run.id)
    return max(executions, key=lambda execution: execution.id).last_known_state


@contextlib.contextmanager
def _local_database(path: str) -> Iterator[str]:
    """SQLite needs a local file, so a remote one is fetched and afterwards put back."""
    if storage.is_local(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = storage.join(scratch, "metadata.sqlite")
        if storage.exists(path):
            storage.copy_file(path, copy)
        try:
            yield copy
        finally:
            if storage.exists(copy):
                storage.write_bytes(path, storage.read_bytes(copy))
