"""The steps, and what flows between them."""

from collections.abc import Sequence

from tfx.dsl.components.base.base_component import BaseComponent

from keras_transformer_pipeline.components.evaluator import Evaluator
from keras_transformer_pipeline.components.example_gen import ExampleGen
from keras_transformer_pipeline.components.pusher import Pusher
from keras_transformer_pipeline.components.statistics_gen import StatisticsGen
from keras_transformer_pipeline.components.trainer import Trainer
from keras_transformer_pipeline.components.transform import Transform
from keras_transformer_pipeline.components.validation import ExampleValidator, SchemaGen
from keras_transformer_pipeline.intake import Plan

PIPELINE_NAME = "keras-transformer"
# What these do depends on the version being served, which a push or a rollback changes.
NEVER_CACHED = frozenset({Evaluator.__name__, Pusher.__name__})


def make_steps(plan: Plan, beam_flags: Sequence[str] = ()) -> list[BaseComponent]:
    """New components, in the order they run. Each can belong to only one TFX pipeline."""
    example_gen = ExampleGen(plan.prepared)
    examples = example_gen.outputs["examples"]
    statistics_gen = StatisticsGen(examples)
    schema_gen = SchemaGen()
    schema = schema_gen.outputs["schema"]
    validator = ExampleValidator(statistics_gen.outputs["statistics"], schema)
    transform = Transform(examples, schema, plan.attempt)
    transform.add_upstream_node(validator)
    ids, graph = transform.outputs["transformed_examples"], transform.outputs["transform_graph"]
    trainer = Trainer(ids, graph, plan.revision)
    model = trainer.outputs["model"]
    evaluator = Evaluator(examples, model, plan.revision)
    pusher = Pusher(model, evaluator.outputs["blessing"], plan.revision)
    for step in (example_gen, statistics_gen, transform):
        step.with_beam_pipeline_args(beam_flags)
    return [
        example_gen,
        statistics_gen,
        schema_gen,
        validator,
        transform,
        trainer,
        evaluator,
        pusher,
    ]
