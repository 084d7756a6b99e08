import pytest

from keras_transformer.errors import UserError


def tmx(*units, prolog=""):
    def variants(unit):
        return "".join(f'<tuv xml:lang="{k}"><seg>{v}</seg></tuv>' for k, v in unit.items())

    body = "".join(f"<tu><note>n</note>{variants(unit)}</tu>\n" for unit in units)
    return f'{prolog}<tmx version="1.4"><header srclang="en"/><body>\n{body}</body></tmx>'


def test_tmx_picks_its_languages_in_any_order(load):
    text = tmx({"EN-US": "x"}, {"fr": "f", "de-DE": "b", "EN-US": "a &amp; c"}, {"fr": "g"})
    assert load("a.tmx.gz", text) == [("x", ""), ("a & c", "b")]


def test_tmx_drops_formatting_codes_and_keeps_words_and_placeholders(load):
    english = "<bpt>{\\b </bpt>Hi<ept>}</ept> <hi>dear</hi><!-- c --> <ph>%s</ph>!"
    assert load("a.tmx", tmx({"en": english, "de": "b"})) == [("Hi dear %s!", "b")]


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1"])
def test_xml_is_read_in_the_encoding_it_declares(load, encoding):
    text = tmx({"en": "a", "de": "schön"}, prolog=f'<?xml version="1.0" encoding="{encoding}"?>')
    assert load("a.tmx", text.encode(encoding)) == [("a", "schön")]


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
def test_xml_in_an_undeclared_encoding_needs_it_named(load, encoding):
    content = tmx({"en": "a", "de": "schön"}).encode(encoding)
    with pytest.raises(UserError, match=r"a\.tmx, line \d is not valid XML"):
        load("a.tmx", content)
    assert load("a.tmx", content, encoding=encoding) == [("a", "schön")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tmx({"en": "a", "fr": "b"}), "no en-de pairs; its languages are en, fr"),
        (tmx({"en": "a", "de-AT": "b", "de-CH": "c"}), "line 2 has both de-at and de-ch"),
        (tmx({"en": "a", "de": "b"}, {"en": "a & b", "de": "c"}), "line 3 is not valid XML"),
        (tmx({"en": "a", "de": "b"})[:-8], "is not valid XML"),
    ],
)
def test_tmx_faults_are_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load("a.tmx", text)


def test_external_entities_are_never_resolved(load, write):
    private = write("private", "not for the corpus")
    prolog = f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "{private.as_uri()}">]>'
    with pytest.raises(UserError, match="uses the entity &x;"):
        load("a.tmx", tmx({"en": "&x;", "de": "b"}, prolog=prolog))


def test_a_dtd_that_is_not_there_does_not_matter(load):
    text = tmx({"en": "a", "de": "b"}, prolog='<!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    assert load("a.tmx", text) == [("a", "b")]


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group>
<trans-unit><source>a <g>b</g> <x equiv-text="{n}"/></source><target>c</target></trans-unit>
<trans-unit><source>d</source><alt-trans><target>a guess</target></alt-trans></trans-unit>
<trans-unit><source>e</source><target state="needs-translation">e</target></trans-unit>
</group></body></file>
<file source-language="en" target-language="fr"><body>
<trans-unit><source>f</source><target>g</target></trans-unit></body></file></xliff>"""

XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0"
srcLang="de" trgLang="en"><file><unit>
<segment><source>b</source><target><pc>a</pc></target></segment>
<ignorable><source> </source></ignorable>
<segment><source>d</source><target>c</target></segment></unit></file></xliff>"""


def test_xliff_1_takes_only_real_translations_in_our_languages(load):
    assert load("a.xlf", XLIFF_1) == [("a b {n}", "c"), ("d", ""), ("e", "")]


def test_xliff_2_gives_a_pair_a_segment_in_the_direction_asked_for(load):
    assert load("a.xliff", XLIFF_2) == [("a", "b"), ("c", "d")]
    with pytest.raises(UserError, match="its languages are de to en"):
        load("a.xliff", XLIFF_2, "en-fr")


PO = r"""msgid ""
msgstr ""
"Language: de_DE\n"
"Content-Type: text/plain; charset=UTF-8\n"

msgctxt "menu"
msgid "Open "
"\"it\""
msgstr "Öffnen"

#, fuzzy
msgid "Close"
msgstr "Geraten"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d Datei"
msgstr[1] "%d Dateien"

#~ msgid "Old"
#~ msgstr "Alt"
"""
PO_PAIRS = [
    ('Open "it"', "Öffnen"),
    ("Close", ""),
    ("%d file", "%d Datei"),
    ("%d files", "%d Dateien"),
]


@pytest.mark.parametrize(
    "content",
    [PO, "\ufeff" + PO.replace("\n", "\r\n"), PO.replace("UTF-8", "ISO-8859-1").encode("latin-1")],
)
def test_po_entries(load, content):
    assert load("a.po", content) == PO_PAIRS


def test_po_follows_its_language_header(load):
    assert load("a.po", PO, "de-en") == [pair[::-1] for pair in PO_PAIRS]
    with pytest.raises(UserError, match=r"no en-fr pairs.*de_DE"):
        load("a.po", PO, "en-fr")


def test_a_broken_po_names_its_line(load):
    with pytest.raises(UserError, match=r"a\.po is not a valid PO file.*line 3"):
        load("a.po", 'msgid "a"\nmsgstr "b"\nnonsense\nmsgid "c"\nmsgstr "d"\n')
