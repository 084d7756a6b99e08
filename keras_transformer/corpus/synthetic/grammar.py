"""Builds one sentence in English and German at once, with German agreement and word order."""

from random import Random
from typing import NamedTuple

from keras_transformer.corpus.pairs import Pair
from keras_transformer.corpus.synthetic import lexicon
from keras_transformer.corpus.synthetic.lexicon import Noun

_GENDERS = ("m", "f", "n", "plural")
_DEFINITE = {
    "nominative": ("der", "die", "das", "die"),
    "accusative": ("den", "die", "das", "die"),
    "dative": ("dem", "der", "dem", "den"),
}
_EIN_ENDINGS = {
    "nominative": ("", "e", "", "e"),
    "accusative": ("en", "e", "", "e"),
    "dative": ("em", "er", "em", "en"),
}
# Adjective endings: weak after "der", mixed after "ein" and "mein", strong after a number.
_WEAK = {"nominative": ("e", "e", "e", "en"), "accusative": ("en", "e", "e", "en")}
_MIXED = {"nominative": ("er", "e", "es", "en"), "accusative": ("en", "e", "es", "en")}
_STRONG_PLURAL = "e"
_DATIVE_ENDING = "en"


class Phrase(NamedTuple):
    english: str = ""
    german: str = ""
    person: str = "third"  # the verb form that it takes as a subject


class Clause(NamedTuple):
    subject: Phrase
    finite: Phrase
    nonfinite: Phrase
    object: Phrase
    time: Phrase
    place: Phrase

    def english(self) -> str:
        parts = self.subject, self.finite, self.nonfinite, self.object, self.place, self.time
        return _join(*(part.english for part in parts))

    def german_main(self) -> str:
        """The finite verb comes second, and a participle or infinitive last."""
        return _join(self.subject.german, self.finite.german, self._german_rest())

    def german_inverted(self) -> str:
        """After a fronted phrase the verb is still second, so the subject follows it."""
        return _join(self.finite.german, self.subject.german, self._german_rest())

    def german_subordinate(self) -> str:
        return _join(self.subject.german, self._german_rest(), self.finite.german)

    def _german_rest(self) -> str:
        return _join(self.time.german, self.object.german, self.place.german, self.nonfinite.german)


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _noun_phrase(rng: Random, noun: Noun, case: str, adjective_chance: float) -> Phrase:
    determiner = rng.choice(("the", "the", "a", "a", "my", "two"))
    plural = determiner == "two" or (determiner != "a" and rng.random() < 0.3)
    column = _GENDERS.index("plural" if plural else noun.gender)
    english = noun.english_plural if plural else noun.english
    german = noun.german_plural if plural else noun.german
    if plural and case == "dative" and not german.endswith(("n", "s")):
        german += "n"

    if rng.random() < adjective_chance:
        living = noun in lexicon.PEOPLE + lexicon.ANIMALS
        adjectives = lexicon.ADJECTIVES_FOR_LIVING if living else lexicon.ADJECTIVES_FOR_THINGS
        adjective, stem = rng.choice(list(adjectives.items()))
        if case == "dative":
            ending = _DATIVE_ENDING
        elif determiner == "two":
            ending = _STRONG_PLURAL
        else:
            ending = (_WEAK if determiner == "the" else _MIXED)[case][column]
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"

    ein_ending = _EIN_ENDINGS[case][column]
    article = {
        "the": _DEFINITE[case][column],
        "a": f"ein{ein_ending}",
        "my": f"mein{ein_ending}",
        "two": "zwei",
    }[determiner]
    if determiner == "a" and english[0] in "aeiou":
        determiner = "an"
    return Phrase(f"{determiner} {english}", f"{article} {german}", "plural" if plural else "third")


def _subject(rng: Random, nouns: tuple[Noun, ...], detail: float) -> Phrase:
    kind = rng.random()
    if kind < 0.2:
        return Phrase(*rng.choice(lexicon.PRONOUNS))
    if kind < 0.35:
        name = rng.choice(lexicon.NAMES)
        return Phrase(name, name)
    return _noun_phrase(rng, rng.choice(nouns), "nominative", detail)


def _inflect(verb: lexicon.Verb, form: str) -> Phrase:
    return Phrase(getattr(verb.english, form), getattr(verb.german, form))


def _clause(rng: Random, detail: float) -> Clause:
    """`detail` is the chance of each adjective, time and place."""
    verb = rng.choice(lexicon.VERBS)
    subject = _subject(rng, lexicon.PEOPLE + (() if verb.objects else lexicon.ANIMALS), detail)
    times: tuple[Pair, ...] = lexicon.TIMES
    tense = rng.random()
    if tense < 0.5:
        finite, nonfinite = verb, Phrase()
    elif tense < 0.75:
        finite, nonfinite, times = lexicon.HAVE, _inflect(verb, "participle"), times[:1]
    else:
        finite, nonfinite = rng.choice(lexicon.MODALS), _inflect(verb, "plural")
    noun = rng.choice(verb.objects) if verb.objects else None
    return Clause(
        subject=subject,
        finite=_inflect(finite, subject.person),
        nonfinite=nonfinite,
        object=_noun_phrase(rng, noun, verb.case, detail) if noun else Phrase(),
        time=Phrase(*rng.choice(times)) if rng.random() < detail else Phrase(),
        place=Phrase(*rng.choice(lexicon.PLACES)) if rng.random() < detail else Phrase(),
    )


def _plain(rng: Random) -> Pair:
    clause = _clause(rng, detail=0.4)
    if not clause.time.english or rng.random() < 0.5:
        return clause.english(), clause.german_main()
    time, rest = clause.time, clause._replace(time=Phrase())
    return f"{time.english} {rest.english()}", f"{time.german} {rest.german_inverted()}"


def _reported(rng: Random) -> Pair:
    speaker, clause = _subject(rng, lexicon.PEOPLE, detail=0.1), _clause(rng, detail=0.25)
    verb = _inflect(rng.choice(lexicon.REPORTING_VERBS), speaker.person)
    return (
        f"{speaker.english} {verb.english} that {clause.english()}",
        f"{speaker.german} {verb.german}, dass {clause.german_subordinate()}",
    )


def _joined(rng: Random) -> Pair:
    main, subordinate = _clause(rng, detail=0.1), _clause(rng, detail=0.1)
    english, german = rng.choice(lexicon.CONJUNCTIONS)
    return (
        f"{main.english()} {english} {subordinate.english()}",
        f"{main.german_main()}, {german} {subordinate.german_subordinate()}",
    )


def sentence(rng: Random) -> Pair:
    (build,) = rng.choices((_plain, _reported, _joined), weights=(6, 2, 1))
    english, german = (f"{text[0].upper()}{text[1:]}." for text in build(rng))
    return english, german
