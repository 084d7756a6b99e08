"""Runs concurrent requests together: an idle model takes whatever is queued, with no waiting."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from grpc import StatusCode

from keras_transformer_serving.limits import Limits
from keras_transformer_serving.servable import Servable
from keras_transformer_serving.status import (
    Refusal,
    check_row_count,
    overloaded,
    timed_out,
    too_large,
)
from keras_transformer_serving.tensors import (
    Tensors,
    join_rows,
    row_sizes,
    rows_that_fit,
    take_rows,
)


class _Job:
    """One request. A large one is spread over several batches."""

    def __init__(self, servable: Servable, signature: str, inputs: Tensors, timeout: float) -> None:
        self.servable = servable
        self.signature = signature
        self.inputs = inputs
        self.kind = (servable, signature, {name: t.shape[1:] for name, t in inputs.items()})
        self.sizes = row_sizes(inputs)
        self.deadline = time.monotonic() + timeout
        self.reply: asyncio.Future[Tensors] = asyncio.get_running_loop().create_future()
        self.rows_started = 0
        self.rows_finished = 0
        self.reply_bytes = 0
        self.outputs_by_start: dict[int, Tensors] = {}

    def fail(self, error: Exception) -> None:
        if not self.reply.done():
            self.reply.set_exception(error)


class _Share(NamedTuple):
    """The rows of one job in one batch."""

    job: _Job
    start: int
    stop: int


class Batcher:
    """A bounded queue in front of a few threads. Use it from the event loop only.

    `record(rows, seconds)` is told of each run of the model.
    """

    def __init__(self, limits: Limits, record: Callable[[int, float], None]) -> None:
        self._limits = limits
        self._record = record
        self._threads = ThreadPoolExecutor(limits.batch_threads, "batch")
        self._queue: dict[_Job, None] = {}  # a set that keeps its order
        self._running: dict[asyncio.Future, list[_Share]] = {}
        self._queued_bytes = 0
        self.queued_rows = 0
        self._rows_to_gather = 0
        self._gathering: asyncio.TimerHandle | None = None

    def submit(
        self, servable: Servable, signature: str, inputs: Tensors, timeout: float
    ) -> asyncio.Future[Tensors]:
        """Queues a request or refuses it at once. Cancelling the future drops its waiting rows."""
        limits = self._limits
        rows = servable.count_rows(signature, inputs)
        check_row_count(rows, limits.request_rows)
        job = _Job(servable, signature, inputs, timeout)
        size = sum(job.sizes)
        if size > limits.request_bytes:
            raise too_large(limits.request_bytes)
        if (
            self.queued_rows + rows > limits.queue_rows
            or self._queued_bytes + size > limits.queue_bytes
            or len(self._queue) >= limits.queue_rows
        ):
            raise overloaded()
        self._queue[job] = None
        self.queued_rows += rows
        self._queued_bytes += size
        loop = job.reply.get_loop()
        timer = loop.call_later(timeout, lambda: job.fail(timed_out()))

        def forget(_: asyncio.Future) -> None:
            timer.cancel()
            if job in self._queue:
                self._dequeue(job, len(job.sizes) - job.rows_started)

        job.reply.add_done_callback(forget)
        # Not at once: requests that arrived together are read in this same turn of the loop.
        loop.call_soon(self._start_batches)
        return job.reply

    def uses(self, servable: Servable) -> bool:
        jobs = [*self._queue, *(batch[0].job for batch in self._running.values())]
        return any(job.servable is servable for job in jobs)

    async def close(self) -> None:
        """Refuses what is still queued and waits for the batches that have begun."""
        for job in [*self._queue]:
            job.fail(Refusal(StatusCode.UNAVAILABLE, "The server is shutting down."))
        await asyncio.gather(*self._running)
        self._threads.shutdown()

    def _dequeue(self, job: _Job, rows: int) -> _Share:
        """Takes rows from a job. Its other rows go to the back, so small requests get a turn."""
        share = _Share(job, job.rows_started, job.rows_started + rows)
        job.rows_started = share.stop
        self.queued_rows -= rows
        self._queued_bytes -= sum(job.sizes[share.start : share.stop])
        del self._queue[job]
        if share.stop < len(job.sizes):
            self._queue[job] = None
        return share

    def _next_batch(self) -> list[_Share]:
        batch: list[_Share] = []
        rows, room = self._limits.batch_rows, self._limits.batch_bytes
        for job in [*self._queue]:
            if job.reply.done() or (batch and job.kind != batch[0].job.kind):
                continue
            count = rows_that_fit(job.sizes, job.rows_started, rows, room)
            if not count and job.sizes:
                if batch:
                    continue
                count = 1  # too long to share a batch
            share = self._dequeue(job, count)
            batch.append(share)
            rows -= count
            room -= sum(job.sizes[share.start : share.stop])
            if rows <= 0 or room <= 0:
                break
        return batch

    def _may_start(self) -> bool:
        if not self._running:
            return True
        has_thread = len(self._running) < self._limits.batch_threads
        return has_thread and self.queued_rows >= self._rows_to_gather

    def _gather(self) -> None:
        """While another batch keeps the model busy, lets a freed thread wait for its share of rows.

        Callers who were just answered come back one by one. Starting on the first of them would
        break a steady load into many small batches, each paying for every step of the search.
        """
        limits = self._limits
        running = sum(stop - start for batch in self._running.values() for _, start, stop in batch)
        share = (running + self.queued_rows) // limits.batch_threads
        self._rows_to_gather = min(share, limits.batch_rows)
        if self._gathering:
            self._gathering.cancel()
        loop = asyncio.get_running_loop()
        self._gathering = loop.call_later(limits.gather_seconds, self._stop_gathering)

    def _stop_gathering(self) -> None:
        self._rows_to_gather = 0
        self._start_batches()

    def _start_batches(self) -> None:
        while self._may_start() and (batch := self._next_batch()):
            running = asyncio.get_running_loop().run_in_executor(self._threads, self._run, batch)
            self._running[running] = batch
            running.add_done_callback(self._finish)

    def _run(self, batch: list[_Share]) -> list[Tensors | Exception]:
        """Runs a batch in a thread. If it fails, its halves run apart to find whose rows did it."""
        try:
            return [*self._run_together(batch)]
        except Exception as error:
            if len(batch) == 1:
                return [error]
        middle = len(batch) // 2
        return self._run(batch[:middle]) + self._run(batch[middle:])

    def _run_together(self, batch: list[_Share]) -> list[Tensors]:
        first = batch[0].job
        began = time.monotonic()
        timeout = max(share.job.deadline for share in batch) - began
        if timeout <= 0:
            raise timed_out()
        inputs = join_rows([take_rows(job.inputs, start, stop) for job, start, stop in batch])
        outputs = first.servable.run(first.signature, inputs, timeout)
        rows = sum(stop - start for _, start, stop in batch)
        self._record(rows, time.monotonic() - began)
        if any(tensor.shape[:1] != (rows,) for tensor in outputs.values()):
            raise Refusal(
                StatusCode.FAILED_PRECONDITION,
                f"Signature {first.signature} cannot be batched: it must give one row per row.",
            )
        parts, offset = [], 0
        for _, start, stop in batch:
            parts.append(take_rows(outputs, offset, offset + stop - start))
            offset += stop - start
        return parts

    def _finish(self, running: asyncio.Future) -> None:
        self._gather()
        for share, result in zip(self._running.pop(running), running.result(), strict=True):
            if isinstance(result, Exception):
                share.job.fail(result)
            elif not share.job.reply.done():
                self._deliver(share, result)
        self._start_batches()

    def _deliver(self, share: _Share, outputs: Tensors) -> None:
        job = share.job
        job.outputs_by_start[share.start] = outputs
        job.rows_finished += share.stop - share.start
        job.reply_bytes += sum(row_sizes(outputs))
        if job.reply_bytes > self._limits.reply_bytes:
            message = f"The reply is larger than {self._limits.reply_bytes} bytes; send fewer rows."
            job.fail(Refusal(StatusCode.OUT_OF_RANGE, message))
        elif job.rows_finished == len(job.sizes):
            try:
                parts = [part for _, part in sorted(job.outputs_by_start.items())]
                job.reply.set_result(join_rows(parts))
            except ValueError:
                message = f"The outputs of {job.signature} change width from batch to batch."
                job.fail(Refusal(StatusCode.FAILED_PRECONDITION, message))
