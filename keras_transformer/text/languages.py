"""What the sentence splitter knows about each language. Others get the rules common to all."""

from typing import NamedTuple

from keras_transformer.langs import primary_subtag


class Language(NamedTuple):
    """Word lists are separated by spaces, and abbreviations match in any case."""

    abbreviations: str = ""  # never end a sentence
    final_abbreviations: str = ""  # end one only before an opener
    number_abbreviations: str = ""  # end one unless a number follows
    openers: str = ""  # capitalised only at the start of a sentence
    sure_openers: str = ""  # start a sentence even where the last one has no stop
    binders: str = ""  # beside a sure opener, these show that it is a name: "vitamin A"
    capital_nouns: bool = False
    dotted_ordinals: bool = False  # "3." is "third"
    spaced: bool = True  # a space stands between sentences


_COMMON = Language(
    abbreviations="mr mrs dr prof vs cf bzw ca",
    final_abbreviations="etc st ft jr sr inc ltd co corp bros al",
    number_abbreviations="no nr art fig vol pp tel max min jan feb mar apr jun jul aug sep sept "
    "oct nov dec",
)

_LANGUAGES = {
    "en": Language(
        abbreviations="messrs mt rev hon gov sen capt lt sgt cpl pvt cmdr adm supt pres approx "
        "incl excl esp viz",
        final_abbreviations="ms gen rep col maj ave blvd rd dept univ assn est misc lb lbs oz "
        "hr hrs yr yrs sq govt intl calif fla ext",
        number_abbreviations="nos ch chap sec para eq ref op pt apt ste figs vols mon tue tues wed "
        "thu thur thurs fri",
        openers="A An The This That These Those There Here He She It We They You I His Her Its "
        "Our Their My Your But And However If When While What Why How Who Where In On At As For "
        "After Some Many Several One Two Three Four Five People Please Then Now So Yet",
        sure_openers="A An The Two Three Four Five Several",
        binders="a an the and or nor but of in to for from between than as at by with into is are "
        "was were has have had do does did will would can could should may must his her its their "
        "my your our called named titled entitled class column exhibit grade hepatitis letter "
        "level levels major minor model option part plan point section series side size strand "
        "type vitamin appendix annex category",
    ),
    "de": Language(
        abbreviations="hr hrn fr frl dipl ing vgl ggf ggfs evtl inkl exkl zzgl bzgl bspw sog "
        "insb ehem geb gest gem lt hl zb dh mind allg eigtl entspr einschl ungef zw",
        final_abbreviations="usw usf mio mrd tsd std str jh jhd abb abk abt anm aufl bd hrsg "
        "engl dt frz lat kath ev med jur rer nat phil chr ff pkt stk mwst sek",
        number_abbreviations="abs kap tab ziff rd febr mär okt dez mo di mi do sa",
        openers="Der Die Das Den Dem Ein Eine Einer Einen Einem Er Sie Es Wir Ich Du Ihr Man "
        "Dies Diese Dieser Dieses Aber Doch Und Auch Wenn Als Was Wie Wer Warum Wo In Im Am An "
        "Auf Bei Mit Nach Für Da Dann Dort Hier So Zwei Drei Vier Fünf Mehrere Viele Einige Bitte",
        sure_openers="Ein Eine Zwei Drei Vier Mehrere",
        binders="der die das den dem des eine einer und oder von für alle nummer zahl note teil "
        "heilige heiligen buch film roman titel",
        capital_nouns=True,
        dotted_ordinals=True,
    ),
    "fr": Language(
        abbreviations="mme mmes mlle mlles mgr pr ste env ex av bd",
        final_abbreviations="mm cie apr hab éd dép",
        number_abbreviations="chap janv févr avr juil déc tél",
        openers="Le La Les Un Une Des Il Elle Ils Elles Nous Vous Je On Ce Cet Cette Ces Mais Et "
        "Dans En Pour Si Deux Trois Plusieurs",
    ),
    "es": Language(
        abbreviations="sr sra srta sres dra lic ing avda dña sto sta aprox ej",
        final_abbreviations="ud uds vd cía dpto ee uu",
        number_abbreviations="pág págs núm cap ene abr ago dic",
        openers="El La Los Las Un Una Él Ella Este Esta Esto Pero En Por Para Si No Dos Tres",
    ),
    "it": Language(
        abbreviations="sig sigg dott avv ing arch on geom es",
        final_abbreviations="ecc",
        number_abbreviations="pag pagg cap",
        openers="Il Lo La Gli Le Un Una Uno Questo Questa Ma In Per Se Non Due Tre",
    ),
    "pt": Language(
        abbreviations="sr sra srta dra eng exmo exma av aprox ex",
        final_abbreviations="ltda cia",
        number_abbreviations="pág págs núm cap fev abr ago set out dez",
        openers="O A Os As Um Uma Ele Ela Este Esta Isso Mas Em Por Para Se Não Dois Duas",
    ),
    "nl": Language(
        abbreviations="dhr mevr mw drs ir ing bijv bv resp incl excl zgn evt ong",
        final_abbreviations="enz",
        number_abbreviations="blz mrt okt",
        openers="De Het Een Hij Zij Ze Wij We Ik Dit Dat Deze Maar En In Op Als Er Twee",
    ),
    "ru": Language(
        abbreviations="ул им проф акад тов напр св пер просп",
        final_abbreviations="др пр гг вв руб коп тыс млн млрд см обл",
        number_abbreviations="стр рис табл гл ст кв",
        openers="Он Она Оно Они Мы Вы Я Это Этот Эта Но В На Если Когда Как Что",
    ),
    "cs": Language(abbreviations="např tzv tj resp ing mgr mudr judr doc sv", dotted_ordinals=True),
    "pl": Language(abbreviations="np tzw tj ul inż mgr św ok godz", dotted_ordinals=True),
    **dict.fromkeys(
        ["bs", "da", "et", "fi", "hr", "hu", "is", "lv", "nb", "nn", "no", "sk", "sl", "sr", "tr"],
        Language(dotted_ordinals=True),
    ),
    **dict.fromkeys(["zh", "zho", "cmn", "yue", "ja", "jpn"], Language(spaced=False)),
}
_THREE_LETTER_CODES = {
    "eng": "en",
    "deu": "de",
    "ger": "de",
    "fra": "fr",
    "fre": "fr",
    "spa": "es",
    "ita": "it",
    "por": "pt",
    "nld": "nl",
    "rus": "ru",
    "ces": "cs",
    "pol": "pl",
}


def language_of(code: str) -> Language:
    """The rules for a code such as `de`, `deu` or `pt-BR`."""
    code = primary_subtag(code)
    own = _LANGUAGES.get(_THREE_LETTER_CODES.get(code, code), Language())
    return own._replace(
        abbreviations=f"{_COMMON.abbreviations} {own.abbreviations}",
        final_abbreviations=f"{_COMMON.final_abbreviations} {own.final_abbreviations}",
        number_abbreviations=f"{_COMMON.number_abbreviations} {own.number_abbreviations}",
    )
