"""The end of a run: push the candidate or refuse it, write the report, tell the user."""

import shlex
from typing import NamedTuple

from keras_transformer import console, storage
from keras_transformer.errors import GateRefusal
from keras_transformer.runs.attempt import Attempt
from keras_transformer.runs.gate import Evaluation, require_answer
from keras_transformer.runs.report import write_report
from keras_transformer.runs.versions import Versions


class Release(NamedTuple):
    """What became of a candidate."""

    evaluation: Evaluation
    outcome: str  # one sentence
    path: str | None  # of the live version, unless the candidate was refused
    report: str

    def announce(self, home: storage.Location) -> None:
        """Prints the scores and what to type next, or raises `GateRefusal`."""
        for result in self.evaluation.sets:
            bleu, chrf, signature = result.scores.bleu, result.scores.chrf, result.scores.signature
            print(f"{result.name}: BLEU {bleu:.2f}, chrF {chrf:.2f} ({signature})")
        print(f"Report: {self.report}", flush=True)
        if self.path is None:
            raise GateRefusal(self.outcome)
        print(f"Model: {self.path}", flush=True)
        console.say(f"{self.outcome} Next:")
        for command in ("translate", "serve"):
            console.say(f"  keras-transformer {command} {shlex.quote(str(home))}")


def release(
    attempt: Attempt, candidate: storage.Location, evaluation: Evaluation, blessed: bool = True
) -> Release:
    """Pushes a candidate that passes the gate, unless it is live already or was rolled back.

    Args:
        blessed: The verdict of a judge besides the gate, such as a pipeline's Evaluator.
    """
    versions, served = Versions(attempt.home), evaluation.served_version
    number = None
    if objections := evaluation.objections(attempt.settings.gate):
        outcome = f"The model was not pushed: {'; '.join(objections)}."
    elif not blessed:
        outcome = "The model was not pushed: the Evaluator did not bless it."
    elif withdrawn := versions.rolled_back_as(candidate):
        outcome = f"The model was not pushed: it was version {withdrawn}, which was rolled back."
    elif served is not None and versions.holds(served, candidate):
        number, outcome = served, f"This model is already live as version {served}."
    else:
        require_answer(candidate, "Warm up.")
        training = attempt.read("training") or {}
        manifest = {
            "attempt": attempt.id,
            "steps": training.get("steps"),
            "scores": {result.name: result.scores.model_dump() for result in evaluation.sets},
            # Counts and hashes only: a version travels, and must not carry the corpus's text.
            "data": attempt.data.model_dump(exclude={"train": {"__all__": {"examples"}}}),
            "settings": attempt.public_settings(),
        }
        number = versions.push(candidate, manifest, parent=served)
        outcome = f"Pushed version {number}."
    path = None if number is None else versions.path(number)
    report = write_report(attempt, evaluation, outcome)
    verdict = {"outcome": outcome, "path": path, "report": report}
    attempt.write("evaluation", evaluation.model_dump() | verdict)
    return Release(evaluation, outcome, path, report)


def last_release(attempt: Attempt) -> Release:
    """What `release` last returned for an attempt, perhaps in another process."""
    record = attempt.read("evaluation") or {}
    return Release(Evaluation(**record), record["outcome"], record["path"], record["report"])
