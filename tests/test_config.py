from pathlib import Path

import pytest

from keras_transformer import UserError, load_settings
from keras_transformer.config import parse_assignment

DATA = {"data.langs": "en-de", "data.train": ["corpus"]}
RECIPES = Path(__file__).parents[1] / "pipeline" / "recipes"


def test_flags_beat_the_recipe_which_beats_the_preset(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('\ufeffpreset = "base"\r\n[model]\r\nheads = 4\r\nd_ff = 100\r\n')
    model = load_settings(recipe, DATA | dict([parse_assignment("model.d_ff = 200")])).model
    assert (model.d_model, model.heads, model.d_ff) == (512, 4, 200)


def test_a_budget_in_minutes_replaces_the_presets_steps():
    train = load_settings(overrides=DATA | {"train.minutes": "90"}).train
    assert (train.steps, train.minutes) == (None, 90)
    train = load_settings(overrides=DATA | {"train.minutes": 90, "train.steps": 5}).train
    assert (train.steps, train.minutes) == (5, 90)


def test_fine_tuning_is_gentle_unless_told_otherwise():
    tuning = DATA | {"train.init_from": "model"}
    assert load_settings(overrides=tuning).train.peak_rate == 0.0005
    assert load_settings(overrides=tuning | {"train.peak_rate": 0.1}).train.peak_rate == 0.1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.step": 5}, "Unknown setting train.step; did you mean train.steps"),
        ({"trian.steps": 5}, "Unknown setting trian.steps; did you mean train.steps"),
        ({"train.steps": "many"}, "Invalid setting train.steps: "),
        ({"train.minutes": "nan"}, "Invalid setting train.minutes: "),
        ({"train": 5}, "Invalid setting train: "),
        ({"model.heads": 5}, "heads must divide d_model"),
        ({"preset": "huge"}, "Unknown preset 'huge'"),
        ({"data.langs": "english"}, "two different languages"),
        ({"data.train": []}, "--train is missing"),
    ],
)
def test_a_mistake_is_one_sentence_that_names_the_key(overrides, message):
    with pytest.raises(UserError, match=message) as caught:
        load_settings(overrides=DATA | overrides)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "pieces", "algorithm", "dropout", "steps", "averaged"),
    [
        ("wmt14-en-de-base", 37_000, "bpe", 0.1, 100_000, 5),
        ("wmt14-en-de-big", 37_000, "bpe", 0.3, 300_000, 20),
        ("wmt14-en-fr-base", 32_000, "unigram", 0.1, 100_000, 5),
        ("wmt14-en-fr-big", 32_000, "unigram", 0.1, 300_000, 20),
    ],
)
def test_the_wmt_recipes_are_the_papers(name, pieces, algorithm, dropout, steps, averaged):
    settings = load_settings(RECIPES / f"{name}.toml")
    train, decode = settings.train, settings.decode
    assert (settings.vocab.size, settings.vocab.algorithm) == (pieces, algorithm)
    assert (settings.model.dropout, settings.model.norm) == (dropout, "post")
    assert (train.steps, train.average_checkpoints, train.batch_tokens) == (steps, averaged, 25_000)
    assert (train.warmup_steps, train.peak_rate, train.label_smoothing) == (4000, None, 0.1)
    assert (decode.beam_size, decode.length_penalty, decode.extra_length) == (4, 0.6, 50)


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_recipe_loads_with_its_languages_in_its_name(recipe):
    assert str(load_settings(recipe).langs) in recipe.stem
