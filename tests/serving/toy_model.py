"""A SavedModel with the real signatures whose every reply can be predicted.

Its translation is the text in upper case behind a tag that tells versions apart. The text `fail`
fails the whole run.
"""

import json

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

LONGEST_LINE = 100_000
TEXT = tf.TensorSpec([None], tf.string)
OPTIONS = [TEXT, tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.float32)]
# [layer][head][query][key], for two source pieces and three target pieces
CROSS = [
    [[[1.0, 0.0], [1.0, 0.0], [1.0, 0.0]], [[0.0, 1.0], [0.0, 1.0], [0.0, 1.0]]],
    [[[0.9, 0.1], [0.2, 0.8], [0.0, 1.0]], [[0.7, 0.3], [0.4, 0.6], [0.0, 1.0]]],
]
ENCODER = [[[[0.5, 0.5]] * 2] * 2] * 2
DECODER = [[[[1.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.2, 0.3, 0.5]]] * 2] * 2


class Toy(tf.Module):
    def __init__(self, tag):
        self.tag = tf.Variable(tag)

    @tf.function(input_signature=[TEXT])
    def serving_default(self, text):
        tf.debugging.Assert(tf.reduce_all(text != "fail"), ["a row said fail"])
        length = tf.strings.length(text)
        valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8") == text
        status = tf.where(length > LONGEST_LINE, "too_long", tf.where(valid, "ok", "invalid_utf8"))
        wanted = (status == "ok") & (length > 0)
        return {
            "translation": tf.where(wanted, self.tag + ":" + tf.strings.upper(text), ""),
            "score": -tf.cast(length, tf.float32) / 8,
            "status": status,
        }

    @tf.function(input_signature=OPTIONS)
    def translate_with_options(self, text, beam_size, length_penalty):
        score = tf.cast(beam_size, tf.float32) + length_penalty
        return {**self.serving_default(text), "score": score}

    @tf.function(input_signature=OPTIONS)
    def nbest(self, text, beam_size, length_penalty):
        best = self.serving_default(text)
        ranks = tf.range(16)
        return {
            "translations": best["translation"][:, None] + "#" + tf.strings.as_string(ranks),
            "scores": best["score"][:, None] - tf.cast(ranks, tf.float32),
            "count": beam_size,
            "status": best["status"],
        }

    @tf.function(input_signature=[TEXT])
    def attention(self, text):
        best = self.serving_default(text)
        maps = {"cross": CROSS, "encoder": ENCODER, "decoder": DECODER}
        return {
            "translation": best["translation"],
            "source_pieces": "▁" + tf.strings.regex_replace(text, " ", "") + " </s>",
            "target_pieces": tf.fill(tf.shape(text), "▁A B </s>"),
            **{name: tf.fill(tf.shape(text), json.dumps(value)) for name, value in maps.items()},
            "status": best["status"],
        }

    @tf.function(input_signature=[TEXT])
    def echo(self, text):
        return {"text_bytes": text}

    @tf.function(input_signature=[TEXT])
    def count(self, text):
        return {"count": tf.size(text)}


def save(path, tag):
    toy = Toy(tag)
    names = ["serving_default", "translate_with_options", "nbest", "attention", "echo", "count"]
    tf.saved_model.save(toy, str(path), signatures={name: getattr(toy, name) for name in names})


def write_warm_up(path, text):
    log = prediction_log_pb2.PredictionLog()
    log.predict_log.request.inputs["text"].CopyFrom(tf.make_tensor_proto([text]))
    (path / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(path / "assets.extra/tf_serving_warmup_requests")) as writer:
        writer.write(log.SerializeToString())
