import pytest

ENGLISH = [
    ["A dog runs.", "A cat sleeps!", "Why?", "3 birds sing."],
    ["Dr. Smith met Mrs. Jones on Jan. 5 in St. Louis."],
    ["J. R. R. Tolkien paid 3.50 for No. 7, e.g. The Hobbit."],
    ["The U.S. President lives in the U.S.", "He likes it."],
    ["We chose plan B.", "It failed."],
    ["She is 30.", "Tom is 31."],
    ['He said "Stop."', '"Why?" she asked.', "(Nobody knew.)", "Fine."],
    ["It was am 3. Oktober, he wrote."],
    ["Wait... what was that?"],
    ["a dog runs .", "a man at j.p. morgan says &quot; come on ... now . &quot; and leaves ."],
    ["the dog sleeps.", "the cat is approx. two."],
    ["A dog on a beach", "A man waves."],
    ["You should take vitamin A daily and go from A to B."],
    ["कुत्ता दौड़ता है।", "बिल्ली सोती है।"],
]
GERMAN = [
    ["Wir kommen am 3. Oktober, d. h. im 21. Jahrhundert.", "Das ist z. B. Die Zeit."],
    ["Er wurde 3.", "Der Sieger kam 1990.", "Niemand klatschte."],
    ["Es gibt Äpfel bzw. Birnen für ca. 3 Mio. Euro usw.", "Sie sind gut."],
    ["„Komm her.“", "Er kam."],
    ["ein globus von ca. 120 cm , hut bzw. mütze usw. eines mannes .", "am 3. oktober ."],
    ["Ein Hund am Strand", "Eine Frau sieht die Heiligen Drei Könige."],
]
UNSPACED = [
    ["狗在跑。", "猫呢？", "真的！！", "他说：“好。”", "圆周率是3.14。"],
    ["「行こう。」と彼は言った。", "とても寒い。"],
    ["“为什么？”他问。"],
]


@pytest.mark.parametrize("sentences", ENGLISH, ids=lambda sentences: sentences[0])
def test_english(harness, sentences):
    line = " ".join(sentences)
    assert harness.segments(line) == sentences
    assert harness([line]).lines == [line]


@pytest.mark.parametrize("sentences", GERMAN, ids=lambda sentences: sentences[0])
def test_german(harness_for, sentences):
    assert harness_for("deu-eng").segments(" ".join(sentences)) == sentences


@pytest.mark.parametrize("sentences", UNSPACED, ids=range(len(UNSPACED)))
def test_cjk_stops_split_and_a_spaced_target_gets_spaces(harness, sentences):
    assert harness.segments("".join(sentences)) == sentences
    assert harness(["".join(sentences)]).lines == [" ".join(sentences)]


def test_chinese_sentences_are_joined_without_spaces_except_before_a_url(harness_for):
    line = "A dog. A cat. https://example.org/a"
    answer = harness_for("en:zh-TW").answer(line, ["狗。"], ["猫。"])
    assert answer == (["狗。猫。 https://example.org/a"], [0])


def test_newlines_end_sentences_and_come_back(harness):
    line = "a dog \r\n\na cat\n"
    assert harness.segments(line) == ["a dog", "a cat"]
    assert harness([line]).lines == ["a dog\n\na cat\n"]


class TestLongSentences:
    @pytest.fixture
    def short(self, harness_for):
        return harness_for(max_pieces=16)

    def test_a_clause_mark_beats_the_middle(self, short):
        first, second = "dog " * 5 + "cat,", "dog " * 9 + "cat."
        assert short.segments(f"{first} {second}") == [first, second]

    def test_without_marks_the_parts_are_equal_and_whole_words(self, short):
        assert short.segments(" ".join(["dog"] * 30)) == [" ".join(["dog"] * 10)] * 3
        line = " ".join(["xyz"] * 20)
        assert {word for part in short.segments(line) for word in part.split()} == {"xyz"}
        assert short([line]).lines == [line]

    def test_a_sentence_at_the_limit_stays_whole(self, short):
        assert [len(ids) for ids in short([" ".join(["dog"] * 16)]).ids] == [16]

    def test_one_long_word_is_cut_between_characters(self, short):
        line = "𝔞" * 50
        assert "".join(short.segments(line)) == line
        assert short([line]).lines == [line]

    def test_a_cut_at_a_tag_inside_a_word_adds_no_space(self, short):
        line = "dog" + "<b>𝔞</b>𝔞" * 9
        assert short([line]).lines == [line]

    def test_a_limit_that_would_break_characters_is_refused(self, harness_for):
        with pytest.raises(ValueError, match="at least 12"):
            harness_for(max_pieces=11)

    def test_an_opening_tag_stays_with_its_word(self, short):
        line = "dog " * 8 + "<b>cat</b> " + "dog " * 6 + "dog"
        assert short.segments(line)[1].startswith("« cat»")
        assert short([line]).lines == [line]
