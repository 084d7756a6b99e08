"""How far a training has come: everything besides weights that resuming it needs."""

import math

from pydantic import BaseModel, ConfigDict


class Measurement(BaseModel):
    """One look at the model during training."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    step: int
    minutes: float
    learning_rate: float
    tokens_per_second: float
    train_loss: float
    valid_loss: float  # per target piece, without smoothing
    bleu: float | None

    @property
    def perplexity(self) -> float:
        return math.exp(min(self.valid_loss, 50))

    def __str__(self) -> str:
        bleu = "" if self.bleu is None else f", BLEU {self.bleu:.1f}"
        return (
            f"Step {self.step:,}: loss {self.train_loss:.3f}, validation loss "
            f"{self.valid_loss:.3f}, perplexity {self.perplexity:.1f}{bleu}, "
            f"{self.tokens_per_second:,.0f} tokens/s"
        )


class Window(BaseModel):
    """Sums over the steps since the last measurement."""

    loss: float = 0.0
    tokens: float = 0.0
    timed_tokens: float = 0.0
    seconds: float = 0.0

    @property
    def mean_loss(self) -> float:
        return self.loss / max(self.tokens, 1)

    @property
    def tokens_per_second(self) -> float:
        return self.timed_tokens / self.seconds if self.seconds else 0.0


class Progress(BaseModel):
    step: int = 0  # also the number of the next batch
    seconds: float = 0.0
    skipped_steps: int = 0
    skipped_in_a_row: int = 0
    window: Window = Window()
    history: list[Measurement] = []  # one for each scheduled checkpoint

    @property
    def best(self) -> Measurement | None:
        return min(self.history, key=lambda measured: measured.valid_loss, default=None)

    @property
    def checkpoints_since_best(self) -> int:
        best_step = self.best.step if self.best else 0
        return sum(measured.step > best_step for measured in self.history)
