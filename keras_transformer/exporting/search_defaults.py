"""Decides on the validation set how an export searches by default."""

from collections.abc import Sequence

from keras_transformer.decoding.beam_search import EXACT, Shortcuts
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.evaluation import score_translations
from keras_transformer.exporting.graph import TranslationGraph

MAX_BLEU_COST = 0.2
# Fastest first. More rungs would let the noise of a validation set choose.
LADDER = (Shortcuts(1.25, True), Shortcuts(2.5, True), Shortcuts(2.5, False))
# The paper's first. Past the last, models begin to ramble.
LENGTH_PENALTIES = (0.6, 1.0, 1.4)
_FEWEST_SENTENCES, _MOST_SENTENCES = 100, 3000


def described(graph: TranslationGraph) -> str:
    margin, shortlist = graph.shortcuts
    taken = {f"prunes its beams at a margin of {margin:g}": margin, "uses a shortlist": shortlist}
    return f"The default search {' and '.join(filter(taken.get, taken)) or 'is exact'}."


def allow_cheap_shortcuts(
    graph: TranslationGraph, shortlist: Shortlist | None, valid: Sequence[tuple[str, str]]
) -> str:
    """Gives `graph` the fastest shortcuts that cost under `MAX_BLEU_COST`, and says which."""
    if shortlist:
        graph.search.output.use(shortlist)
    graph.shortcuts = EXACT
    if graph.settings.exact or len(valid) < _FEWEST_SENTENCES:
        return described(graph)
    exact = _bleu(graph, valid)
    rungs = (rung if shortlist else rung._replace(shortlist=False) for rung in LADDER)
    for rung in dict.fromkeys(rungs):
        graph.shortcuts = rung
        if exact - (fast := _bleu(graph, valid)) < MAX_BLEU_COST:
            return f"{described(graph)} Validation BLEU is {fast:.2f}; exact, {exact:.2f}."
    graph.shortcuts = EXACT
    return f"{described(graph)} Shortcuts would cost {exact - fast:.2f} BLEU."


def tune_length_penalty(graph: TranslationGraph, valid: Sequence[tuple[str, str]]) -> str:
    """Gives `graph` the length penalty with the best BLEU, and says which."""
    graph.shortcuts = EXACT if graph.settings.exact else LADDER[0]._replace(shortlist=False)
    if len(valid) >= _FEWEST_SENTENCES:
        scores = {}
        for alpha in LENGTH_PENALTIES:
            graph.settings = graph.settings.model_copy(update={"length_penalty": alpha})
            scores[graph.settings] = _bleu(graph, valid)
        graph.settings = max(scores, key=scores.__getitem__)
    graph.shortcuts = EXACT
    return f"The length penalty is {graph.settings.length_penalty:g}."


def _bleu(graph: TranslationGraph, valid: Sequence[tuple[str, str]]) -> float:
    sources, references = zip(*valid[:: -(-len(valid) // _MOST_SENTENCES)], strict=True)
    return score_translations(graph.lines(sources), [references], graph.vocabulary.langs).bleu
