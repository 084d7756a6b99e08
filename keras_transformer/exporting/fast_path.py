"""Decides by measurement which shortcuts an export's search takes by default."""

from collections.abc import Sequence

from keras_transformer.decoding.beam_search import Shortcuts
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.evaluation import score_translations
from keras_transformer.exporting.graph import TranslationGraph

MAX_BLEU_COST = 0.2
_FEWEST_SENTENCES, _MOST_SENTENCES = 100, 3000

_NAMES = {
    Shortcuts.NONE: "is exact",
    Shortcuts.PRUNING: "prunes its beams",
    Shortcuts.SHORTLIST: "prunes its beams and uses a shortlist",
}


def described(graph: TranslationGraph) -> str:
    return f"The default search {_NAMES[graph.shortcuts]}."


def allow_cheap_shortcuts(
    graph: TranslationGraph, shortlist: Shortlist | None, valid: Sequence[tuple[str, str]]
) -> str:
    """Gives `graph` the most shortcuts that cost under `MAX_BLEU_COST`, and says which."""
    if shortlist:
        graph.search.output.use(shortlist)
    graph.shortcuts = Shortcuts.NONE
    if graph.settings.exact or len(valid) < _FEWEST_SENTENCES:
        return described(graph)
    sources, references = zip(*valid[:: -(-len(valid) // _MOST_SENTENCES)], strict=True)

    def bleu() -> float:
        return score_translations(graph.lines(sources), [references], graph.vocabulary.langs).bleu

    exact = bleu()
    for shortcuts in [Shortcuts.SHORTLIST] * bool(shortlist) + [Shortcuts.PRUNING]:
        graph.shortcuts = shortcuts
        if exact - (fast := bleu()) < MAX_BLEU_COST:
            return f"{described(graph)} Validation BLEU is {fast:.2f}; exact, {exact:.2f}."
    graph.shortcuts = Shortcuts.NONE
    return f"{described(graph)} Shortcuts would cost {exact - fast:.2f} BLEU."
