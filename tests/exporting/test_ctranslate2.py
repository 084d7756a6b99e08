import ctranslate2
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import log_softmax

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.exporting.ctranslate2_model import _spec_of
from keras_transformer.training.batching import pad_pairs
from tests.models import random_batch, small_model


@pytest.mark.parametrize(
    "changes", [{"norm": "post"}, {"positions": "learned", "encoder_layers": 1}]
)
def test_ctranslate2_gives_the_log_probabilities_of_our_model(changes, tmp_path):
    model, names = small_model(**changes), ["pad", "<unk>", "<s>", "</s>", *map(str, range(4, 40))]
    spec = _spec_of(model)
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    spec.validate()
    spec.optimize()
    spec.save(str(tmp_path))
    (sources, _), targets = random_batch()
    for source, target in zip(sources, targets, strict=True):
        source, target = source[source > 3], target[target > 3]
        inputs, [labels] = pad_pairs([(source, target)])
        [theirs] = ctranslate2.Translator(str(tmp_path)).score_batch(
            [source.astype(str).tolist()], [target.astype(str).tolist()]
        )
        ours = log_softmax(model(inputs)[0], -1)[range(len(labels)), labels]
        np.testing.assert_allclose(theirs.log_probs, ours, atol=1e-4)


def test_its_greedy_search_agrees_with_ours(trained_home, trained, test_pairs, tmp_path):
    arguments = ["export", str(trained_home), "--format", "ctranslate2", "--out", str(tmp_path)]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    sources, vocabulary = [source for source, _ in test_pairs], kt.Vocabulary.load(tmp_path)
    pieces = [[vocabulary.pieces[n] for n in ids] for ids in vocabulary.encode_batch(sources)]
    ours = trained.translate(sources, beam_size=1)
    for use_vmap in (False, True):
        results = ctranslate2.Translator(str(tmp_path)).translate_batch(
            pieces, beam_size=1, use_vmap=use_vmap
        )
        theirs = [vocabulary.decode(map(vocabulary.pieces.index, x.hypotheses[0])) for x in results]
        assert np.mean(np.array(ours) == theirs) >= 0.99


def test_heads_of_another_width_are_refused():
    with pytest.raises(kt.UserError, match="d_k and d_v"):
        _spec_of(small_model(d_k=3))
