"""Failures that are reported in one sentence, without a traceback."""


class UserError(ValueError):
    """A mistake in a command, a setting or a file. The message names the file, line or key."""

    exit_status = 2


class RunError(RuntimeError):
    """Work that cannot go on although the input was sound: a full disk, a diverged model."""

    exit_status = 1


class GateRefusal(RunError):
    """The trained model did not pass the quality gate, so it was not pushed."""

    exit_status = 3


class Interrupted(RunError):
    """A signal stopped training after a checkpoint was saved."""

    def __init__(self, message: str, signal_number: int = 2) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number
