"""What counts as a key, and that one is found wherever it lies in a file."""

import pytest

from stores.disk import api_keys

KEY = "sk-dummy-0123456789abcdef"


@pytest.mark.parametrize(
    ("name", "value", "is_key"),
    [
        ("EXAMPLE_API_KEY", KEY, True),
        ("example_token", f" {KEY}\n", True),
        ("EXAMPLE_PASSWORD", "postgres", False),
        ("EXAMPLE_SECRET", "/run/secrets/example-service", False),
        ("EXAMPLE_TOKENIZER", KEY, False),
    ],
)
def test_a_key_is_known_by_its_variable_and_its_shape(monkeypatch, name, value, is_key):
    monkeypatch.setenv(name, value)
    assert (value.strip() in api_keys.in_environment()) is is_key


@pytest.mark.parametrize("before", [0, (1 << 20) - 5, 1 << 20])
def test_a_file_loses_the_key_and_no_other_byte(tmp_path, before):
    (tmp_path / "log").write_bytes(b"\xff" * before + KEY.encode() + b"\r\n")
    api_keys.mask_file(tmp_path / "log", [KEY])
    assert (tmp_path / "log").read_bytes() == b"\xff" * before + b"*" * len(KEY) + b"\r\n"
