"""The loop around the train step: budget, checkpoints, signals, early stopping, averaging.

It stands in for `model.fit`, which neither runs on several workers nor resumes inside an epoch.
"""

import contextlib
import enum
import functools
import itertools
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from keras_transformer import console, storage
from keras_transformer.config import TrainSettings
from keras_transformer.errors import Interrupted, RunError
from keras_transformer.model import Transformer
from keras_transformer.training.batching import Batches
from keras_transformer.training.checkpoints import Checkpoints
from keras_transformer.training.dashboard import Dashboard
from keras_transformer.training.dataset import distributed_batches
from keras_transformer.training.distribution import Agreement
from keras_transformer.training.progress import Measurement, Window
from keras_transformer.training.schedule import linear_rate
from keras_transformer.training.validation import Validator
from keras_transformer.training.variation import Variation

MAX_SKIPS_IN_A_ROW = 20  # float16's loss scale may need 15 halvings to come down
_SECONDS_BETWEEN_SAVES = 600


class Stop(enum.IntEnum):
    """Why training ends. Where workers differ, the highest wins."""

    NOT_YET = 0
    STEPS = 1
    MINUTES = 2
    PATIENCE = 3
    DIVERGED = 4
    SIGINT = 5
    SIGTERM = 6


class TrainingLoop:
    """Trains a compiled model from wherever `directory` says that it stopped.

    Args:
        validator: `None` on the workers that are not the chief; they write nothing.
    """

    def __init__(
        self,
        model: Transformer,
        batches: Batches,
        settings: TrainSettings,
        directory: str,
        validator: Validator | None,
    ) -> None:
        self._model, self._batches, self._settings = model, batches, settings
        self._validator = validator
        self._strategy = model.distribute_strategy
        self._agreement = Agreement(self._strategy)
        self._checkpoints = Checkpoints(storage.join(directory, "checkpoints"))
        self._dashboard = Dashboard(storage.join(directory, "tensorboard")) if validator else None
        self._signal = Stop.NOT_YET
        self.progress = self._checkpoints.restore(model)
        self._saved_step, self._saved_at = self.progress.step, time.monotonic()

    def run(self) -> Stop:
        step = self.progress.step
        if self._agreement.highest(step) != -self._agreement.highest(-step):
            raise RunError("The workers found different checkpoints; --out must be shared by all.")
        if step:
            console.say(f"Resuming at step {step:,}.")
        with self._catching_signals(), _failures_explained(), console.progress() as show:
            steps = self._steps()
            while not (stop := Stop(self._agreement.highest(self._reason_to_stop()))):
                next(steps)
                show(self._status())
            if stop == Stop.DIVERGED:
                raise RunError(
                    f"{MAX_SKIPS_IN_A_ROW} updates in a row, up to step {self.progress.step:,}, "
                    "had a gradient that is not finite; lower train.peak_rate, or set "
                    "train.precision=float32."
                )
            self._save()
        if stop >= Stop.SIGINT or self._signal:
            raise Interrupted(
                f"Stopped at step {self.progress.step:,} and saved; the same command resumes.",
                signal.Signals[max(stop, self._signal).name],
            )
        return stop

    def choose_weights(self) -> tuple[str, Measurement | None]:
        """Leaves in the validator whichever weights have the lowest validation loss.

        Returns:
            Which those are, and a measurement of the last step unless the history has one.
        """
        assert self._validator
        progress, checkpoints = self.progress, self._checkpoints
        unscheduled = self._measure() if progress.step % self._settings.checkpoint_steps else None
        current = self._model.weight_values()
        earlier = [measured.step for measured in progress.history if measured.step < progress.step]
        earlier = earlier[::-1][: self._settings.average_checkpoints - 1]

        candidates = {f"the weights of step {progress.step:,}": lambda: current}
        if (best := progress.best) and best.step != progress.step:
            candidates[f"the weights of step {best.step:,}"] = lambda: checkpoints.weights(
                best.step
            )
        # A model that is still improving fast does better with a shorter average.
        for steps in filter(None, (earlier, earlier[: len(earlier) // 2])):
            name = f"the average of the last {len(steps) + 1} checkpoints"
            candidates[name] = functools.partial(checkpoints.average, steps, current)
        losses = {}
        for name, weights in candidates.items():
            self._validator.load(weights())
            losses[name] = self._validator.loss()
        finite = [name for name, loss in losses.items() if math.isfinite(loss)]
        if not finite:
            raise RunError("The model has diverged: lower train.peak_rate.")
        chosen = min(finite, key=losses.__getitem__)
        self._validator.load(candidates[chosen]())
        return chosen, unscheduled

    def _steps(self) -> Iterator[None]:
        model, strategy, progress = self._model, self._strategy, self.progress

        @functools.lru_cache(maxsize=1)
        def batches(variation: Variation) -> Any:
            return iter(distributed_batches(self._batches, strategy, progress.step, variation))

        spec = batches(Variation.at(self._share_spent(), self._settings)).element_spec

        @tf.function(input_signature=[spec], autograph=False)
        def update(batch: object) -> tuple[tf.Tensor, tf.Tensor]:
            return strategy.experimental_local_results(strategy.run(model.update, (batch,)))[0]

        clock, updates = time.monotonic(), int(model.optimizer.iterations.numpy())
        for number in itertools.count():
            spent = self._share_spent()
            batch = next(batches(Variation.at(spent, self._settings)))
            started = time.monotonic()
            if self._settings.schedule == "linear":
                model.optimizer.learning_rate = linear_rate(
                    progress.step + 1, spent, model.settings.d_model, self._settings
                )
            loss, tokens = map(float, update(batch))
            progress.step += 1
            if updates == (updates := int(model.optimizer.iterations.numpy())):
                progress.skipped_steps += 1
                progress.skipped_in_a_row += 1
            else:
                progress.skipped_in_a_row = 0
                progress.window.loss += loss * tokens
                progress.window.tokens += tokens
            now = time.monotonic()
            # The first step also builds the graph, which would spoil the speed shown.
            if number:
                progress.window.timed_tokens += tokens
                progress.window.seconds += now - started
            progress.seconds, clock = progress.seconds + now - clock, now
            if progress.step % self._settings.checkpoint_steps == 0:
                self._checkpoint()
            elif now - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self._save()
            yield

    def _share_spent(self) -> float:
        """Of the budget. All workers get the same answer."""
        progress, settings = self.progress, self._settings
        spent = progress.step / (settings.steps or math.inf)
        if settings.minutes:
            milliseconds = self._agreement.highest(round(progress.seconds * 1000))
            spent = max(spent, milliseconds / (settings.minutes * 60_000))
        return spent

    def _reason_to_stop(self) -> Stop:
        progress, settings = self.progress, self._settings
        if self._signal:
            return self._signal
        if progress.skipped_in_a_row >= MAX_SKIPS_IN_A_ROW:
            return Stop.DIVERGED
        if settings.patience and progress.checkpoints_since_best >= settings.patience:
            return Stop.PATIENCE
        if settings.steps and progress.step >= settings.steps:
            return Stop.STEPS
        if settings.minutes and progress.seconds >= settings.minutes * 60:
            return Stop.MINUTES
        return Stop.NOT_YET

    def _status(self) -> str:
        progress, settings = self.progress, self._settings
        left = [settings.minutes * 60 - progress.seconds] if settings.minutes else []
        if settings.steps:
            left.append((settings.steps - progress.step) * progress.seconds / progress.step)
        loss, speed = progress.window.mean_loss, progress.window.tokens_per_second
        if not speed and progress.history:
            loss, speed = progress.history[-1].train_loss, progress.history[-1].tokens_per_second
        of_steps = f" of {settings.steps:,}" if settings.steps and not settings.minutes else ""
        skipped = f", {progress.skipped_steps} skipped" if progress.skipped_steps else ""
        at_speed = f", {speed:,.0f} tokens/s" if speed else ""
        return (
            f"Step {progress.step:,}{of_steps}{skipped}: loss {loss:.3f}{at_speed}, "
            f"{console.duration(max(0, min(left)))} left"
        )

    def _measure(self) -> Measurement:
        assert self._validator
        assert self._dashboard
        progress = self.progress
        self._validator.load(self._model.weight_values())
        translations, bleu = self._validator.translate_samples()
        valid_loss = self._validator.loss()
        measured = Measurement(
            step=progress.step,
            minutes=progress.seconds / 60,
            learning_rate=float(self._model.optimizer.learning_rate.numpy()),
            tokens_per_second=progress.window.tokens_per_second,
            train_loss=progress.window.mean_loss,
            valid_loss=valid_loss if math.isfinite(valid_loss) else math.inf,
            bleu=bleu,
        )
        self._dashboard.write(measured, self._validator.samples, translations)
        console.say(str(measured))
        return measured

    def _checkpoint(self) -> None:
        if self._validator:
            self.progress.history.append(self._measure())
            self._checkpoints.save_weights(self._model, self.progress.step)
        self.progress.window = Window()
        self._save()

    def _save(self) -> None:
        progress = self.progress
        if self._validator and progress.step != self._saved_step:
            self._checkpoints.save(self._model, progress)
            needed = [*progress.history[-self._settings.average_checkpoints :], progress.best]
            self._checkpoints.keep_only([measured.step for measured in needed if measured])
        self._saved_step, self._saved_at = progress.step, time.monotonic()

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def note(number: int, _: object) -> None:
            self._signal = Stop[signal.Signals(number).name]

        in_main_thread = threading.current_thread() is threading.main_thread()
        caught = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        before = {number: signal.signal(number, note) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


@contextlib.contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise RunError(
            "A device ran out of memory; lower train.device_tokens, and the run resumes."
        ) from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise RunError("Another worker stopped; start all of them again to resume.") from error
