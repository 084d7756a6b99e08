import pytest

from keras_transformer.errors import UserError

PAIRS = [
    ("The weather is fine today.", "Das Wetter ist heute schön."),
    ("We are going to the station.", "Wir gehen zum Bahnhof."),
]
REVERSED = [pair[::-1] for pair in PAIRS]


def rows(template, pairs=PAIRS):
    return "".join(template.format(*pair, n=n) + "\n" for n, pair in enumerate(pairs, 1))


@pytest.mark.parametrize(
    "header",
    [
        "de,en",
        "DE,EN",
        " de , en ",
        "de-DE,en_US",
        "deu,eng_Latn",
        "German,English",
        "Deutsch,Englisch",
        "text_de,text_en",
        "Target (de),Source (en)",
        "target,source",
        "tgt,src",
        "targetString,sourceString",
        "TARGETTEXT,SOURCETEXT",
    ],
)
def test_columns_are_found_by_their_labels(load, header):
    assert load("a.csv", f"{header}\nx,y\n") == [("y", "x")]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffen,de\r\n" + rows("{},{}\r"),
        "en,de\r" + rows("{},{}").replace("\n", "\r"),
        "en;de\n" + rows("{};{}").rstrip(),
        "sep=;\nen;de\n" + rows("{};{}"),
        "en\tde\n" + rows("{}\t{}"),
        "en, de\n" + rows('{}, "{}"'),
        'Export of "news, 2024\n\n,\nen,de\n' + rows("{},{}\n,\n"),
        "id,en,source,de,\n" + rows("{n},{},web,{},"),
        "source,source_text,target_text\n" + rows("web,{},{}"),
        rows("en,de\n{},{}"),
        rows("{},{}"),
        rows("{};{}"),
        "A title,\n\n" + rows("{},{}"),
        rows("{n},en,de,{},{}"),
    ],
)
def test_how_a_table_was_saved_changes_nothing(load, text):
    assert load("a.csv", text) == PAIRS


def test_text_that_looks_like_data_stays_text(load):
    assert load("a.csv", "en,de\nNA,null\n007,1.50\n,x\ny\n") == [
        ("NA", "null"),
        ("007", "1.50"),
        ("", "x"),
        ("y", ""),
    ]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Stop', "Halt"), ("now.", "jetzt."), ('he said"', "sagte er")],
        [('"Stop."', '"Halt."'), ("He left.", "Er ging.")],
        [('"Stop," he said.', "„Halt“, sagte er.")],
        [('"One', "Eins"), ('two"', "zwei")],
        [("a\rb", "c\u2028d")],
    ],
)
def test_a_raw_tsv_keeps_its_quotation_marks(load, pairs):
    assert load("a.tsv", "en\tde\n" + rows("{}\t{}", pairs)) == pairs


@pytest.mark.parametrize(
    ("row", "pair"),
    [
        ('"Say ""no""."\tNein.', ('Say "no".', "Nein.")),
        ('"a\tb"\tc', ("a\tb", "c")),
        ('"a\nb"\tc', ("a\nb", "c")),
        ('"Yes, sir."\tJawohl.', ("Yes, sir.", "Jawohl.")),
        ('"Yes."\t"Ja."', ("Yes.", "Ja.")),
    ],
)
def test_a_spreadsheets_tsv_is_unquoted(load, row, pair):
    assert load("a.tsv", f"en\tde\n{row}\n") == [pair]


def test_an_attribution_column_is_not_a_language(load):
    text = rows("{}\t{}\tCC-BY 2.0 Attribution: #{n}", [("Hi.", "嗨。"), ("Wait!", "等等！")])
    assert load("cmn.txt", text, "en-zh") == [("Hi.", "嗨。"), ("Wait!", "等等！")]


@pytest.mark.parametrize("header", ["", "source\ttarget\n"])
def test_unlabelled_languages_are_put_in_the_order_asked_for(load, header):
    assert load("a.tsv", header + rows("{}\t{}"), "en-de") == PAIRS
    assert load("a.tsv", header + rows("{}\t{}"), "de-en") == REVERSED


def test_text_that_tells_nothing_stays_in_order_unless_the_name_disagrees(load):
    assert load("a.tsv", "a\tb\n") == [("a", "b")]
    with pytest.raises(UserError, match=r"suggests that de comes first.*--columns"):
        load("a.de-en.tsv", "a\tb\n")


def test_rows_that_state_their_languages_are_turned_or_passed_over(load):
    text = "sourceLang,targetLang,source,target\nen,de,a,b\nde,en,c,d\nen,fr,e,f\n"
    assert load("a.csv", text) == [("a", "b"), ("d", "c")]
    with pytest.raises(UserError, match=r"no en-it pairs.*en to fr"):
        load("a.csv", text, "en-it")
    with pytest.raises(UserError, match="'dee', which is no language"):
        load("a.csv", text + "en,dee,g,h\n")


def test_regions_are_told_apart(load):
    text = "pt-PT,en,pt-BR,en-GB\na,b,c,d\n"
    assert load("a.csv", text, "en:pt-BR") == [("b", "c")]
    assert load("a.csv", text, "en:en-GB") == [("b", "d")]


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("en,de-AT,de-CH\na,b,c\n", "1 'en', 2 'de-AT', 3 'de-CH'"),
        ("en,de,de\na,b,c\n", "2 'de', 3 'de'"),
        ("en,fr\na,b\n", "1 'en', 2 'fr'"),
        ("id,fra,spa\n1,a,b\n2,c,d\n", "2 'fra', 3 'spa'"),
        ("Left,Right\n" + rows("{},{}"), "1 'Left', 2 'Right'"),
        ("input,output\na,b\n", "1 'input', 2 'output'"),
        ("One.,Eins.,Un.\nTwo.,Zwei.,Deux.\n", "1 'One.', 2 'Eins.', 3 'Un.'"),
        ("Only one.\nColumn here.\n", "1 'Only one.'"),
    ],
)
def test_an_ambiguous_table_lists_its_columns(load, text, listed):
    with pytest.raises(UserError, match=f"--columns.*{listed}"):
        load("a.csv", text)


def test_one_language_is_never_split_at_its_commas(load):
    with pytest.raises(UserError, match="Cannot tell which columns"):
        load("a.txt", "Yes, please.\nNo, thanks.\n")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Title\nleft,mid,Right\na,b,c\n", ("right", "left")),
        ("a,b,c\n", "3,1"),
        ("en,fr,de\na,b,c\n", (3, 1)),
    ],
)
def test_the_user_can_choose_the_columns(load, text, columns):
    assert load("a.csv", text, columns=columns) == [("c", "a")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [("en,xx", "1 'en', 2 'de'"), ("1,3", "2 'de'"), ("en", "two different")],
)
def test_wrong_columns_are_refused(load, columns, message):
    with pytest.raises(UserError, match=message):
        load("a.csv", "en,de\na,b\n", columns=columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("en,de\na,b\nYes, sir.,Jawohl.\n", "line 3 has 3 cells"),
        ('Title\nen,de\n"a\nb",c\n"open,d\ne,f\n', "line 5 has a quotation mark"),
        (b"en,de\na,b\nc,sch\xf6n\n", "line 3 is not utf-8"),
        ("en,de\n", "holds no pairs"),
        ("", "holds no pairs"),
    ],
)
def test_a_broken_table_names_the_place(load, text, message):
    with pytest.raises(UserError, match=rf"a\.csv,? {message}"):
        load("a.csv", text)
