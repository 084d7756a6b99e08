"""The subword vocabulary that source and target share."""

import functools
import io
import os
import random
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import sentencepiece

from keras_transformer.errors import UserError
from keras_transformer.langs import Langs
from keras_transformer.text.slots import SLOTS

if TYPE_CHECKING:
    import tensorflow_text

PAD, UNKNOWN, START, END = range(4)
SLOT_IDS = range(END + 1, END + 1 + len(SLOTS))
BYTE_IDS = range(SLOT_IDS.stop, SLOT_IDS.stop + 256)
WORD_START = "\u2581"
FORMAT_VERSION = 1
_MEASURED_PAIRS = 30_000

# SentencePiece writes spaces as U+2581, so a real U+2581 would come back as a space. These two
# rules, undone on decoding, are all the normalisation there is.
_ESCAPES = {"2581": "FDD0 FDD1", "FDD0": "FDD0 FDD2"}


class Vocabulary:
    """A SentencePiece model with byte fallback: any text survives `decode(encode(text))`.

    >>> vocabulary = Vocabulary.learn(read_corpus("data/train", langs="en-de"), size=8000)
    >>> vocabulary.decode(vocabulary.encode("A dog runs."))
    'A dog runs.'

    Args:
        sentence_pieces: The longest source that a model of this corpus can be trusted with.
            An export translates longer sentences in parts.
        length_ratio: How many target pieces to allow for each source piece.
    """

    def __init__(
        self,
        model_proto: bytes,
        langs: str | Langs,
        sentence_pieces: int = 128,
        length_ratio: float = 1.0,
    ) -> None:
        self.model_proto = model_proto
        self.sentence_pieces, self.length_ratio = sentence_pieces, length_ratio
        self.langs = Langs.parse(langs)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model_proto)

    @classmethod
    def learn(
        cls,
        corpus: Iterable[tuple[str, str]],
        size: int = 8000,
        *,
        langs: str | Langs | None = None,
        algorithm: Literal["bpe", "unigram"] = "bpe",
        sample_pairs: int = 200_000,
    ) -> "Vocabulary":
        """Learns `size` pieces from both sides, or as many as a small corpus supports.

        Args:
            corpus: Pairs of source and target text.
            langs: Needed only if `corpus` does not know its languages.
            sample_pairs: A larger corpus is sampled evenly down to this many pairs.
        """
        langs = langs or getattr(corpus, "langs", None)
        if langs is None:
            raise UserError("Vocabulary.learn needs langs, like langs='en-de', for plain pairs.")
        pairs = [pair for pair in sample_of(corpus, sample_pairs) if all(map(str.strip, pair))]
        if not pairs:
            raise UserError("The corpus holds no text to learn a vocabulary from.")
        sentences = [text for pair in pairs for text in pair]
        vocabulary = cls(_train_sentencepiece(sentences, size, algorithm), langs)
        vocabulary._measure_lengths(pairs[:: len(pairs) // _MEASURED_PAIRS + 1])
        return vocabulary

    def _measure_lengths(self, pairs: list[tuple[str, str]]) -> None:
        source, target = (
            sorted(map(len, self.encode_batch(side))) for side in zip(*pairs, strict=True)
        )
        nearly_longest = source[len(source) * 999 // 1000]
        self.sentence_pieces = min(max(round(1.25 * nearly_longest), 24), 200)
        # The paper's limit, the source's length plus 50, suits languages of similar length.
        ratio = sum(target) / sum(source)
        self.length_ratio = round(ratio, 2) if ratio > 1.2 else 1.0

    def __len__(self) -> int:
        return len(self._processor)

    @functools.cached_property
    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    def encode(self, text: str) -> list[int]:
        """Piece ids, without start or end marks."""
        return self._processor.encode(text)

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        """`encode` on every core."""
        return self._processor.encode(list(texts))

    def decode(self, ids: Iterable[int]) -> str:
        return self._processor.decode([int(piece) for piece in ids])

    def graph_tokenizer(self) -> "tensorflow_text.SentencepieceTokenizer":
        """The same vocabulary as TensorFlow ops."""
        import tensorflow_text

        # FastSentencepieceTokenizer gives wrong ids for BPE models.
        return tensorflow_text.SentencepieceTokenizer(self.model_proto)

    def save(self, directory: str | Path) -> None:
        """Writes `vocabulary.model`, a plain SentencePiece file, and `vocabulary.json`."""
        from keras_transformer import storage

        storage.write_bytes(storage.join(directory, "vocabulary.model"), self.model_proto)
        record = {
            "langs": str(self.langs),
            "sentence_pieces": self.sentence_pieces,
            "length_ratio": self.length_ratio,
        }
        storage.write_record(storage.join(directory, "vocabulary.json"), record, FORMAT_VERSION)

    @classmethod
    def load(cls, directory: str | Path) -> "Vocabulary":
        from keras_transformer import storage

        record = storage.read_record(storage.join(directory, "vocabulary.json"), FORMAT_VERSION)
        return cls(storage.read_bytes(storage.join(directory, "vocabulary.model")), **record)


def sample_of(pairs: Iterable[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    """A reservoir sample with a fixed seed, so equal corpora give equal vocabularies."""
    draw = random.Random(0).random
    reservoir: list[tuple[str, str]] = []
    for seen, pair in enumerate(pairs, 1):
        if seen <= count:
            reservoir.append(pair)
        elif (place := int(draw() * seen)) < count:
            reservoir[place] = pair
    return reservoir


def _train_sentencepiece(sentences: list[str], size: int, algorithm: str) -> bytes:
    if size <= BYTE_IDS.stop:
        raise UserError(f"vocab.size is {size}, but marks and bytes alone take {BYTE_IDS.stop}.")
    written = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        escape, unescape = Path(scratch, "escape.tsv"), Path(scratch, "unescape.tsv")
        escape.write_text("".join(f"{plain}\t{code}\n" for plain, code in _ESCAPES.items()))
        unescape.write_text("".join(f"{code}\t{plain}\n" for plain, code in _ESCAPES.items()))
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=written,
                model_type=algorithm,
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                split_digits=True,
                character_coverage=0.9999,
                max_sentence_length=16_384,
                normalization_rule_tsv=str(escape),
                denormalization_rule_tsv=str(unescape),
                remove_extra_whitespaces=False,
                user_defined_symbols=list(SLOTS),
                pad_id=PAD,
                unk_id=UNKNOWN,
                bos_id=START,
                eos_id=END,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"vocab.size is {size}, but this corpus needs at least {needed[1]} pieces "
                    "for its characters alone."
                ) from error
            raise
    # The model records where its rules were read, which differs on every run.
    path = os.fsencode(scratch)
    return written.getvalue().replace(path, b"." * len(path))
