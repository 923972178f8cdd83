import pytest

from stores.formats import yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))


def test_values_follow_version_1_2_and_keep_their_lines():
    text = "a: [yes, no, 010, true, ~]\nb:\n  - day: 2027-01-31\n    1: 1.5\n"

    loaded = yaml.load(text, "f", first_line=2)

    assert loaded.data == {
        "a": ["yes", "no", 10, True, None],
        "b": [{"day": "2027-01-31", "1": 1.5}],
    }
    assert [loaded.line_of(*at) for at in (["a"], ["b", 0, "1"], ["b", 0, "absent"])] == [2, 5, 4]


def test_a_mapping_of_its_own_wins_over_what_it_merges():
    loaded = yaml.load("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", "f")

    assert loaded.data["b"] == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' is repeated"),
        ("a: 1\n\tb: 2", "line 2: "),
        ("a: {{ b }}", "line 1: a key must be text"),
        ("a: !!python/name:os.system", "is not supported"),
        ("a: !!int x", "'x' is not a valid int"),
        ("a: 1\nb: \x00", "line 2: character U.0000"),
        ("a: 1\n---\nb: 2", "line 2: expected a single document"),
        ("%YAML 1.7\n---\na: 1", "line 1: "),
        ("[" * 100_000, "nested more than 32 levels"),
        ("a: &a [*a]", "nested more than 32 levels"),
        ("a: &a {<<: *a}", "nested more than 32 levels"),
        (LAUGHS, "more than 20,000 values"),
        (f"a: &a {'x' * 9000}\nb: [{'*a, ' * 200}]", "expand to more than 1024 KiB"),
        ("#" * (yaml.MOST_BYTES + 1), "larger than 128 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_used_is_refused_with_its_line(text, message):
    with pytest.raises(yaml.YamlError, match=message):
        yaml.load(text, "f")


def test_a_file_is_read_however_it_was_saved_but_never_past_the_limit(tmp_path):
    path = tmp_path / "f.yaml"
    path.write_bytes(b"\xef\xbb\xbfa: |\r\n  b\r\n")
    assert yaml.read_text(path) == "a: |\n  b\n"

    with path.open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(yaml.YamlError, match="larger than 128 KiB"):
        yaml.read_text(path)
