import pytest
from markdown_it import MarkdownIt

from stores.formats import markdown

HOSTILE = [
    "a | b",
    "back\\|slash",
    "[link](http://example.test) ![x](y)",
    "<b>bold</b> &amp; *stars* _under_ ~~gone~~",
    "`tick` ``two``",
    "# heading",
    "- item",
    "1. item",
]


def inlines(source):
    parsed = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
    return [[(it.type, it.content) for it in token.children] for token in parsed if token.children]


@pytest.mark.parametrize("said", HOSTILE)
def test_text_stays_text_in_a_table_and_a_list(said):
    table = markdown.table(["A", "B"], [[markdown.text(said), "end"]])
    assert inlines(table)[2:] == [[("text", said)], [("text", "end")]]
    assert inlines(markdown.bullets([markdown.text(said)])) == [[("text", said)]]
    assert inlines(markdown.bullets([markdown.code(said)])) == [[("code_inline", said)]]


def test_code_keeps_to_its_cell():
    assert inlines(markdown.table(["A"], [[markdown.code("a | b")]]))[1:] == [
        [("code_inline", "a | b")]
    ]


def test_line_breaks_and_control_codes_do_not_survive():
    assert markdown.text("one\r\n\x1b[2Jtwo\0") == "one �\\[2Jtwo�"


def test_a_section_with_nothing_in_it_is_left_out():
    empty = markdown.section("Errors", markdown.bullets([]), markdown.table(["A"], []))
    assert markdown.document("Night", empty, "Fine.") == "# Night\n\nFine.\n"
