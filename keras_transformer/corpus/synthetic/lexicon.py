"""The words of the generated corpus, with the forms that cannot be derived by rule."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: str
    english_plural: str
    gender: str
    german: str
    german_plural: str


class Forms(NamedTuple):
    """A verb in one language. The plural and the infinitive are the same in both."""

    first: str
    third: str
    plural: str
    participle: str = ""


class Verb(NamedTuple):
    english: Forms
    german: Forms
    objects: tuple[Noun, ...] = ()
    case: str = "accusative"


def _nouns(*entries: str) -> tuple[Noun, ...]:
    return tuple(Noun(*entry.split()) for entry in entries)


def _verb(
    english: str, german: str, objects: tuple[Noun, ...] = (), case: str = "accusative"
) -> Verb:
    return Verb(Forms(*english.split()), Forms(*german.split()), objects, case)


PEOPLE = _nouns(
    "man men m Mann Männer",
    "woman women f Frau Frauen",
    "child children n Kind Kinder",
    "teacher teachers m Lehrer Lehrer",
    "girl girls n Mädchen Mädchen",
    "sister sisters f Schwester Schwestern",
    "friend friends m Freund Freunde",
)
ANIMALS = _nouns("dog dogs m Hund Hunde", "cat cats f Katze Katzen", "horse horses n Pferd Pferde")
TEXTS = _nouns(
    "book books n Buch Bücher",
    "letter letters m Brief Briefe",
    "newspaper newspapers f Zeitung Zeitungen",
)
THINGS = _nouns(
    "ball balls m Ball Bälle",
    "car cars n Auto Autos",
    "lamp lamps f Lampe Lampen",
    "table tables m Tisch Tische",
)
NAMES = ("Anna", "Paul", "Maria", "Tom")

ADJECTIVES = {"small": "klein", "big": "groß", "old": "alt", "beautiful": "schön"}
ADJECTIVES_FOR_LIVING = {**ADJECTIVES, "young": "jung", "tired": "müd"}
ADJECTIVES_FOR_THINGS = {**ADJECTIVES, "new": "neu", "red": "rot"}

VERBS = (
    _verb("see sees see seen", "sehe sieht sehen gesehen", PEOPLE + ANIMALS + THINGS),
    _verb("find finds find found", "finde findet finden gefunden", ANIMALS + TEXTS + THINGS),
    _verb("buy buys buy bought", "kaufe kauft kaufen gekauft", ANIMALS + TEXTS + THINGS),
    _verb("read reads read read", "lese liest lesen gelesen", TEXTS),
    _verb("visit visits visit visited", "besuche besucht besuchen besucht", PEOPLE),
    _verb("help helps help helped", "helfe hilft helfen geholfen", PEOPLE + ANIMALS, "dative"),
    _verb("thank thanks thank thanked", "danke dankt danken gedankt", PEOPLE, "dative"),
    _verb("sleep sleeps sleep slept", "schlafe schläft schlafen geschlafen"),
    _verb("play plays play played", "spiele spielt spielen gespielt"),
)
HAVE = _verb("have has have", "habe hat haben")
MODALS = (
    _verb("will will will", "werde wird werden"),
    _verb("can can can", "kann kann können"),
    _verb("must must must", "muss muss müssen"),
)
REPORTING_VERBS = (
    _verb("say says say", "sage sagt sagen"),
    _verb("know knows know", "weiß weiß wissen"),
)

PRONOUNS = (("I", "ich", "first"), ("we", "wir", "plural"), ("he", "er", "third"))
TIMES = (("today", "heute"), ("tomorrow", "morgen"), ("on Monday", "am Montag"), ("now", "jetzt"))
PLACES = (
    ("in the garden", "im Garten"),
    ("in the park", "im Park"),
    ("in the city", "in der Stadt"),
    ("in Berlin", "in Berlin"),
)
CONJUNCTIONS = (("because", "weil"), ("although", "obwohl"))
