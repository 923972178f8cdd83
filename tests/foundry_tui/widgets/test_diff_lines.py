"""The numbers, pairs and marks of a diff's lines."""

import pytest

from engine.control.work.diffs import files_in
from foundry_tui.reading.code import changed_words
from foundry_tui.reading.diffs import Change, diff_chapters
from foundry_tui.reading.document import START, Document
from foundry_tui.reading.hunks import Hunks


def rows(tmp_path, hunk, width=60, side_by_side=False):
    (path := tmp_path / "diff").write_bytes(b"diff --git a/f b/f\n" + hunk.encode())
    change = Change([Hunks(path, file) for file in files_in(path)])
    document = Document(diff_chapters(change, side_by_side=side_by_side, colour=True))
    document.lay_out(width, False, frozenset())
    found = [*document.rows_from(START)]
    assert document.back(document.end, len(found) - 2) == found[2][0]
    assert max(row.cell_length for _, row in found) <= width
    return [row.plain.rstrip() for _, row in found[2:-1]]


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("total = a + b", "total = a - b", (["+"], ["-"])),
        ("call(x)", "call(x, 日本語)", ([], [", 日本語"])),
        ("\treturn x", "    return x", (["\t"], ["    "])),
        ("import os", "raise Refused(why)", ([], [])),
    ],
)
def test_changed_words_are_marked_unless_the_lines_are_unlike(old, new, marked):
    sides = changed_words(old, new), changed_words(new, old)
    assert tuple([words for words, changed in side if changed] for side in sides) == marked
    assert ["".join(words for words, _ in side) for side in sides] == [old, new]


def test_nothing_in_a_line_is_hidden_or_reaches_the_terminal(tmp_path):
    hunk = (
        "@@ -98,4 +98,5 @@\n \tkept\r\n-ending\r\n+ending\n \x0c\n-\tend\n"
        "\\ No newline at end of file\n+    end\n+\x1b[31m[b]\x1b]0;x\a\u202e\u200b\n"
    )
    assert rows(tmp_path, hunk) == [
        "  98  98       kept",
        "  99     - ending␍",
        "      99 + ending",
        " 100 100   ␌",
        " 101     - →   end  (no newline at the end)",
        "     101 +     end",
        "     102 + ␛[31m[b]␛]0;x␇\ufffd<U+200B>",
    ]


def test_two_sides_pair_the_lines_that_are_alike_and_fold_wide_ones(tmp_path):
    hunk = "@@ -1,3 +1,3 @@\n-x = old(1)\n+# 日本語日本語日本語\n+x = new(1)\n same\n-gone\n"
    assert rows(tmp_path, hunk, width=40, side_by_side=True) == [
        "                    │  1 + # 日本語日本",
        "                    │    ↪ 語日本語",
        "  1 - x = old(1)    │  2 + x = new(1)",
        "  2   same          │  3   same",
        "  3 - gone          │",
    ]


def test_an_endless_line_is_cut_and_the_next_keeps_its_number(tmp_path):
    shown = rows(tmp_path, f"@@ -0,0 +1,2 @@\n+{'x' * 3_000_000}\n+after\n", width=10_000)
    assert shown[0].endswith("x … and 2,991,810 more bytes")
    assert shown[1] == "     2 + after"
