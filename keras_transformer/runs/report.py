"""`report.html`: one page with nothing to fetch."""

import base64
import json

import jinja2

from keras_transformer import storage
from keras_transformer.pictures import draw_curves
from keras_transformer.runs.attempt import Attempt
from keras_transformer.runs.gate import Evaluation
from keras_transformer.runs.training import TrainingSummary


def write_report(attempt: Attempt, evaluation: Evaluation, outcome: str) -> str:
    """Writes the attempt's report, and a copy as the home's. Returns the copy's path."""
    training = TrainingSummary.model_validate(attempt.read("training"))
    history = training.history
    curves = draw_curves(
        [measured.step for measured in history],
        {
            "Loss": {
                "training (smoothed labels)": [measured.train_loss for measured in history],
                "validation": [measured.valid_loss for measured in history],
            },
            "BLEU on a validation sample": {"": [measured.bleu for measured in history]},
            "Learning rate": {"": [measured.learning_rate for measured in history]},
            "Target tokens a second": {"": [measured.tokens_per_second for measured in history]},
        },
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["count"] = "{:,}".format
    templates.filters["score"] = "{:.2f}".format
    page = templates.get_template("report.html.jinja").render(
        attempt=attempt,
        outcome=outcome,
        evaluation=evaluation,
        training=training,
        curves=base64.b64encode(curves).decode(),
        settings=json.dumps(attempt.public_settings(), indent=2, ensure_ascii=False),
    )
    latest = storage.join(attempt.home, "report.html")
    for path in (attempt.path("report.html"), latest):
        storage.write_bytes(path, page.encode())
    return latest
