import json
import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

import keras_transformer as kt
from keras_transformer.training.batching import pad_pairs
from tests.exporting.stock_server import ops_missing_from_stock_server
from tests.models import random_batch, small_model, small_vocabulary

FOREIGN_LOADER = """
import json, sys
import tensorflow as tf, tensorflow_text
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    model = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = model.signature_def["serving_default"]
    feed = {signature.inputs["text"].name: sys.argv[2:]}
    translations = session.run(signature.outputs["translation"].name, feed)
    print(json.dumps([text.decode() for text in translations]))
assert not any(name.startswith("keras_transformer") for name in sys.modules)
"""


@pytest.fixture(scope="module")
def export(trained_home):
    return trained_home / "serving" / "1"


def test_a_session_loader_with_none_of_our_code_translates(export, trained, test_pairs):
    """Unlike our own sessions, it has Grappler rewrite the graph, as TF Serving does."""
    sources, references = zip(*test_pairs, strict=True)
    done = subprocess.run(
        [sys.executable, "-c", FOREIGN_LOADER, export, *sources], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0] == references[0]
    assert json.loads(done.stdout) == trained.translate(sources)


def test_every_op_is_one_that_the_stock_server_has(export, untrained):
    for path in (export, untrained.path):
        with open(f"{path}/saved_model.pb", "rb") as file:
            [meta_graph] = saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs
        assert ops_missing_from_stock_server(meta_graph.graph_def) == set()


def test_the_op_check_notices_python_xla_and_foreign_ops():
    compiled = tf.function(tf.sin, jit_compile=True)

    @tf.function(autograph=False)
    def function():
        return compiled(tf.numpy_function(np.float32, [1], tf.float32))

    graph = function.get_concrete_function().graph.as_graph_def()
    graph.node.add(op="IO>Unheard")
    assert ops_missing_from_stock_server(graph) == {"PyFunc", "_XlaMustCompile", "IO>Unheard"}


def test_the_default_signature(session):
    signature = session.signatures["serving_default"]
    described = {
        name: (tf.as_dtype(tensor.dtype).name, [dim.size for dim in tensor.tensor_shape.dim])
        for name, tensor in {**signature.inputs, **signature.outputs}.items()
    }
    rows = ("string", [-1])
    assert described == {
        "text": rows,
        "translation": rows,
        "status": rows,
        "score": ("float32", [-1]),
    }


def test_no_optimizer_state_and_no_scratch_path_is_exported(export):
    model, _ = kt.load_model(export)
    stored = tf.train.list_variables(str(export / "variables" / "variables"))
    values = sum(np.prod(shape) for _, shape in stored)
    assert model.count_params() < values < 1.5 * model.count_params()
    assert not re.search(rb"/tmp/", (export / "assets.extra" / "vocabulary.model").read_bytes())


def test_the_warm_up_requests_run(export, session):
    records = tf.data.TFRecordDataset(str(export / "assets.extra" / "tf_serving_warmup_requests"))
    requests = [
        prediction_log_pb2.PredictionLog.FromString(x.numpy()).predict_log.request for x in records
    ]
    assert requests
    for request in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        assert set(session.run(request.model_spec.signature_name, inputs)["status"]) == {b"ok"}


def test_scorer_search_and_keras_model_agree(export, trained, test_pairs):
    model, vocabulary = kt.load_model(export)
    sources = [source for source, _ in test_pairs[:8]]
    results = trained.results(sources, exact=True)
    scored = trained.score(sources, [result.text for result in results])
    for source, result, pair in zip(sources, results, scored, strict=True):
        inputs, [labels] = pad_pairs([(vocabulary.encode(source), vocabulary.encode(result.text))])
        total = log_softmax(model(inputs)[0], -1)[range(len(labels)), labels].sum()
        assert (pair.log_probability, pair.pieces) == (pytest.approx(total, abs=1e-3), len(labels))
        assert pair.score == pytest.approx(total / ((5 + len(labels)) / 6) ** 0.6, abs=1e-3)
        assert result.score == pytest.approx(pair.score, abs=1e-3)


def test_spare_columns_change_neither_outputs_nor_loaded_weights(untrained_model, untrained):
    copy, (inputs, _) = untrained_model.decoding_copy(), random_batch()
    assert copy.count_params() > untrained_model.count_params()
    np.testing.assert_allclose(copy(inputs), untrained_model(inputs), atol=1e-5)
    for model in (copy, kt.load_model(untrained.path)[0]):
        np.testing.assert_equal(model.weight_values(), untrained_model.weight_values())


def test_exporting_overwrites_nothing_and_checks_the_vocabulary(tmp_path):
    (tmp_path / "precious").write_text("kept")
    vocabulary = small_vocabulary()
    with pytest.raises(kt.UserError, match="not empty"):
        kt.export(small_model(len(vocabulary)), vocabulary, tmp_path)
    with pytest.raises(kt.UserError, match="40 pieces"):
        kt.export(small_model(40), vocabulary, tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]
