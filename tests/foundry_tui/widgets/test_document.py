"""Reading files by byte offset gives the same rows as reading them whole."""

from hypothesis import given, settings
from hypothesis import strategies as st

from foundry_tui.reading.document import START, Document
from foundry_tui.reading.passages import Chapter, FileLines, plain_line
from foundry_tui.screens.work.sections import share


def document_of(*paths, growing=False):
    passages = [FileLines.whole(path, plain_line, growing=growing) for path in paths]
    document = Document([Chapter("", passages)])
    document.lay_out(12, False, frozenset())
    return document


def rows_of(document):
    return [row.plain for _, row in document.rows_from(START)]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text("ab 日\n\t", max_size=60), min_size=1, max_size=3))
def test_going_back_retraces_going_forward(tmp_path_factory, contents):
    folder = tmp_path_factory.mktemp("files")
    paths = [folder / str(number) for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content, encoding="utf-8")
    document = document_of(*paths)
    rows = list(document.rows_from(START))
    assert all(row.rstrip().cell_length <= 12 for _, row in rows)
    for back, (place, _) in enumerate(reversed(rows), start=1):
        assert document.back(document.end, back) == place


def test_a_growing_file_shows_only_finished_lines(tmp_path):
    (path := tmp_path / "log").write_bytes(b"one\n\xff\nunfin")
    assert rows_of(document_of(path, growing=True)) == ["one", "�"]
    assert rows_of(document_of(path)) == ["one", "�", "unfin"]


def test_a_file_that_is_pruned_while_open_reads_as_empty(tmp_path):
    (path := tmp_path / "log").write_text("one\n")
    document = document_of(path)
    path.unlink()
    assert rows_of(document) == []


def test_a_ten_megabyte_line_is_cut_and_says_so(tmp_path):
    (path := tmp_path / "log").write_text("x" * 10_000_000)
    [paragraph], _ = FileLines.whole(path, plain_line).read(0)
    assert paragraph.text.plain.endswith("9,900,000 more characters")


def test_lists_share_the_height_fairly():
    assert share(13, [2, 0, 1, 3]) == [2, 1, 1, 9]
    assert share(13, [50, 2, 50, 50]) == [4, 2, 4, 3]
