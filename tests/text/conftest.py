import functools
import random
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from keras_transformer.text.lines import LineCodec
from keras_transformer.text.slots import SLOTS
from keras_transformer.vocabulary import PAD, Vocabulary

# Slots as the tests write them.
_VISIBLE = "⓪①②③«»"
_SHOW, _HIDE = str.maketrans("".join(SLOTS), _VISIBLE), str.maketrans(_VISIBLE, "".join(SLOTS))

NOUNS = {
    "dog": ("Hund", "狗"),
    "cat": ("Katze", "猫"),
    "bird": ("Vogel", "鸟"),
    "horse": ("Pferd", "马"),
    "fish": ("Fisch", "鱼"),
    "cow": ("Kuh", "牛"),
    "sheep": ("Schaf", "羊"),
    "bear": ("Bär", "熊"),
    "wolf": ("Wolf", "狼"),
    "tiger": ("Tiger", "虎"),
    "snake": ("Schlange", "蛇"),
    "goose": ("Gans", "鹅"),
    "duck": ("Ente", "鸭"),
    "deer": ("Reh", "鹿"),
    "pig": ("Schwein", "猪"),
    "mouse": ("Maus", "鼠"),
}


class Result(NamedTuple):
    lines: list[str]
    status: list[str]
    ids: list[list[int]]
    segment_lines: list[int]


class Harness:
    """A traced codec round a translator that copies its input, or says what a test tells it to."""

    def __init__(self, vocabulary, max_pieces, plain):
        self.vocabulary = vocabulary
        self.codec = codec = LineCodec(vocabulary, vocabulary.graph_tokenizer(), max_pieces, plain)
        lines = tf.TensorSpec([None], tf.string)

        @tf.function(input_signature=[lines], autograph=False)
        def copy(lines):
            text, status = codec.check(lines)
            segments = codec.split(text)
            return codec.join(segments, segments.ids[:, None]), status, segments.ids, segments.line

        @tf.function(input_signature=[lines, tf.TensorSpec([None] * 3, tf.int32)], autograph=False)
        def scripted(lines, output_ids):
            segments = codec.split(lines)
            return codec.join(segments, output_ids), codec.last_resorts(segments, output_ids)

        self.copy, self._scripted = copy, scripted

    def __call__(self, lines):
        joined, status, ids, line = (
            out.numpy() for out in self.copy(tf.constant(lines, tf.string))
        )
        return Result(
            [row[0].decode() for row in joined],
            [word.decode() for word in status],
            [row[row != PAD].tolist() for row in ids],
            line.tolist(),
        )

    def segments(self, line):
        return [self.show(ids) for ids in self([line]).ids]

    def show(self, ids):
        return self.vocabulary.decode(ids).translate(_SHOW)

    def answer(self, line, *outputs):
        """The line's alternatives and last resorts, given each segment's alternatives."""
        rows = [
            [self.vocabulary.encode(o.translate(_HIDE)) if isinstance(o, str) else o for o in row]
            for row in outputs
        ]
        ids = tf.ragged.constant(rows, tf.int32).to_tensor(PAD)
        joined, last_resorts = self._scripted([line], ids)
        return [text.decode() for text in joined.numpy()[0]], last_resorts.numpy()[0].tolist()


@pytest.fixture(scope="session")
def nouns():
    return NOUNS


@pytest.fixture(scope="session")
def noun_sentences():
    """English, German and Chinese lists of animals. The translations run backwards."""
    draw = random.Random(0)
    rows = []
    for _ in range(600):
        words = draw.sample(list(NOUNS), draw.randint(2, 5) if draw.random() < 0.9 else 12)
        german, chinese = zip(*(NOUNS[word] for word in reversed(words)), strict=True)
        rows.append((" ".join(words) + ".", " ".join(german) + ".", "".join(chinese) + "。"))
    return rows


@pytest.fixture(scope="session")
def model_proto(noun_sentences):
    pairs = [(english, other) for english, *others in noun_sentences for other in others]
    pairs += [("a dog, and a cat; the end", "狗，猫")] * 50
    return Vocabulary.learn(pairs, size=470, langs="en-de").model_proto


# Not for the session: seeding TensorFlow, as other modules do, destroys a tokenizer.
@pytest.fixture(scope="module")
def harness_for(model_proto):
    @functools.cache
    def build(langs="en-de", max_pieces=200, plain=False):
        return Harness(Vocabulary(model_proto, langs), max_pieces, plain)

    return build


@pytest.fixture(scope="module")
def harness(harness_for):
    return harness_for()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
