"""What counts as an added secret, or as a file too large to land."""

import hashlib
import json

import pytest

from engine.change.guards import sensitive
from engine.gateways import secret_scanner
from engine.gateways.git import Repository
from stores.disk import api_keys
from tests.support.repo import Repo
from tests.support.secrets import ANTHROPIC, AWS, GITHUB, OPENAI, noise, private_key

KEY = private_key()


def scan(text, path="a.py", size=1 << 20):
    content = text if isinstance(text, bytes) else text.encode()
    chunks = [content[at : at + size] for at in range(0, len(content), size)]
    return [(it.kind, it.line) for it in secret_scanner.scan(chunks, path, {})]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (ANTHROPIC, "an Anthropic key"),
        (f"key = '{OPENAI}'", "an OpenAI key"),
        ("sk-" + "proj-" + noise(64), "an OpenAI key"),
        (f"id: {AWS}", "an AWS access key"),
        ("aws_secret_access_key = " + noise(40), "an AWS secret key"),
        (f"{GITHUB}  # pragma: allowlist secret", "a GitHub token"),
        (GITHUB.encode("utf-16"), "a GitHub token"),
        (KEY, "a private key"),
        (KEY.replace("\n", "\r\n"), "a private key"),
        (KEY.replace("\n", "\n# "), "a private key"),
        (KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\n\n", 1), "a private key"),
        (json.dumps({"private_key": private_key("")}), "a private key"),
        (private_key("OPENSSH "), "a private key"),
        (private_key("ENCRYPTED "), "a private key"),
    ],
    ids=range(14),
)
def test_a_secret_is_found(text, kind):
    assert scan(text) == [(kind, 1)]


@pytest.mark.parametrize(
    "text",
    [
        f"if line == '{KEY.splitlines()[0]}':\n    return parse_the_key_that_follows(line)",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "OPENAI_API_KEY=your-key-goes-here-1234567890",
        "GITHUB_TOKEN=${GITHUB_TOKEN}",
        "password = 'hunter2'; task-manager; " + noise(64),
    ],
    ids=range(6),
)
def test_what_only_looks_like_one_is_not(text):
    assert scan(text) == scan(text, ".env.example") == []


def test_a_providers_variable_in_an_env_file_needs_no_known_shape():
    text = f"DEBUG=1\nexport MISTRAL_API_KEY='{noise(32)}'\nOPENAI_API_KEY=your-key-goes-here-123"
    assert scan(text, "api/.env.local") == [("a provider's key", 2)]


@pytest.mark.parametrize("before", [53_610, 69_990, 1_100_000])
def test_a_secret_is_found_once_wherever_the_chunks_end(before):
    text = "\n\n" + " " * before + GITHUB + " " * 90_000
    assert scan(text, size=70_000) == [("a GitHub token", 3)]


def test_only_values_that_are_secrets_count_in_the_environment(monkeypatch):
    given = {
        "STRIPE_KEY": noise(20) + "7",
        "DATABASE_URL": "postgres://me:s3cret-and-long@db.example.com/app",
        "POSTGRES_PASSWORD": "postgres",
        "SSH_KEY": "/home/someone/.ssh/id_ed25519",
        "DB_PASSWORD_FILE": "run/secrets/db-2024",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    found = {name: it for name, it in api_keys.secrets_in_environment().items() if name in given}
    assert found == {"STRIPE_KEY": given["STRIPE_KEY"], "DATABASE_URL": "s3cret-and-long"}


@pytest.fixture
def repo(tmp_path):
    files = {"old.pem": KEY, "a.py": f"{GITHUB}\n", ".secrets-allowlist": "\ufefffixtures/ \r\n"}
    return Repo.create(tmp_path / "app", files, origin=False)


async def added(home, repo, files):
    base = repo.tip()
    found = await sensitive.added_by(
        await Repository.open(home, repo.path), base, repo.commit(files)
    )
    return [each.description for each in found]


async def test_what_moves_or_is_allowed_on_trunk_is_not_added(home, repo):
    repo.git("mv", "old.pem", "new.pem")
    assert await added(home, repo, {"a.py": "", "b.py": f"\n{GITHUB}", "fixtures/k": AWS}) == []


@pytest.mark.parametrize(
    ("allowlist", "encoding"),
    [
        ("tests/keys", "utf-8"),
        ("./tests/keys/", "utf-8"),
        ("**/tests/**/keys/", "utf-8"),
        ("tests/keys/  # made for the tests", "utf-8"),
        ("# Keys\r\ntests/keys/\r\n", "utf-16"),
        ("tests/\n!tests/keys.pem", "utf-8"),
        ("!tests/keys.pem\ntests/", "utf-8"),
    ],
)
async def test_an_allowlist_is_read_as_people_write_it(home, repo, allowlist, encoding):
    (repo.path / ".secrets-allowlist").write_bytes(allowlist.encode(encoding))
    repo.git("commit", "-am", "Allow test keys")
    files = {"tests/keys/a": AWS, "tests/keys.pem": private_key(seed=1)}
    assert await added(home, repo, files) == ["a private key in tests/keys.pem:1"]


async def test_dropping_an_exception_widens_the_allowlist_and_adding_one_does_not(home, repo):
    assert await added(home, repo, {".secrets-allowlist": "fixtures/\n!*.pem"}) == []
    assert await added(home, repo, {".secrets-allowlist": "fixtures/"}) == [
        "an allowance to .secrets-allowlist"
    ]


async def test_a_change_cannot_hide_or_allow_its_own_secret(home, repo):
    files = {
        ".gitattributes": "* binary\n",
        ".secrets-allowlist": "*\n",
        f"{OPENAI}.txt": AWS,
        'odd "name"\n.txt': f"\0\n{ANTHROPIC}",
        "old.pem": private_key(seed=1),
    }
    assert await added(home, repo, files) == [
        "an OpenAI key in the name of a file",
        'an Anthropic key in odd "name" .txt:2',
        "a private key in old.pem:1",
        "an AWS access key in a file named after a secret:1",
        "an allowance to .secrets-allowlist",
    ]


async def test_size_counts_only_for_new_content_outside_lfs(home, repo, monkeypatch):
    monkeypatch.setattr(sensitive, "LARGEST_FILE", 1 << 20)
    repo.commit({"grows": "a", "stays": "b" * (2 << 20), "moves": "c" * (2 << 20)})
    repo.git("mv", "moves", "moved")
    id_ = hashlib.sha256(AWS.encode()).hexdigest()
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"
    repo.write({f".git/lfs/objects/{id_[:2]}/{id_[2:4]}/{id_}": AWS})
    files = {
        "grows": "a" * (2 << 20),
        "film": pointer.format("0" * 64, 200 << 20),
        "keys": pointer.format(id_, 20),
    }
    assert await added(home, repo, files) == [
        "an AWS access key in keys:1",
        "grows (2 MiB, over the limit of 1 MiB)",
    ]
