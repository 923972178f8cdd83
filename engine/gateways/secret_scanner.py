"""Finding credentials in a stream of bytes. Nothing is ever sent anywhere to be verified.

Only shapes that are near-certain count, so detect-secrets' entropy and keyword detectors are left
out. So are its filters, which is why an inline pragma excuses nothing. The library is slow to
import, so a detector is loaded only when the text holds the way that its secrets begin.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

_LONGEST_SECRET = 16_384
_LONGEST_TOKEN = 1100
_CONTEXT = 8
_PLACEHOLDER = re.compile(r"x{6}|your|placeholder|redacted|change.?me|\.\.\.", re.IGNORECASE)
_DOCUMENTED = re.compile("example", re.IGNORECASE)
_ENV_FILE = re.compile(r"\.envrc|.*\.env|\.env\.(?!.*(example|sample|template|dist)).*")
_ENV_SETTING = re.compile(
    r"(?:ANTHROPIC|OPENAI|OPENROUTER|CODEX|CLAUDE|GEMINI|GOOGLE|GROQ|MISTRAL|COHERE|DEEPSEEK|XAI"
    r"|AWS|AZURE|CLOUDFLARE|GITHUB|GH|GITLAB|HF|NPM|SLACK|SENDGRID|TWILIO)"
    r"""_(?:[A-Z]{1,12}_){0,3}(?:KEY|TOKEN|SECRET)[ \t]{0,4}=[ \t]{0,4}["']?([\w+/=.-]{20,1000})"""
)
# A header alone is only code that handles keys. The body may be quoted, escaped or commented out.
_BETWEEN = r"""(?:[\s"'`,+#*>;\\-]|(?<=\\)[rn]|//|&#1[03];|b(?=["']))"""
_KEY_BODY = re.compile(
    rf"""(?:{_BETWEEN}{{0,200}}+[A-Z][\w-]{{2,20}}: [^\n\\]{{0,200}}+){{0,6}}+"""
    rf"{_BETWEEN}{{0,200}}+(?P<body>[A-Za-z0-9+/]{{24,}}+(?![_(.])[^-]*+)"
)
_PUTTY_BODY = re.compile(r"(?s).*?Private-Lines: \d+\s+(?P<body>[A-Za-z0-9+/]{24,}[^-]*)")
_NOT_BASE64 = re.compile(r"\\[rn]|[^A-Za-z0-9+/]")


@dataclass(frozen=True)
class Secret:
    kind: str
    line: int
    fingerprint: str
    """The same for the same value, which is never kept."""
    from_environment: bool = False


@dataclass(frozen=True)
class _Shape:
    kind: str
    start: str
    """A pattern. It is the whole secret unless there is a detector to say so."""
    detector: str = ""
    """A module of `detect_secrets.plugins`, and its class."""


_PRIVATE_KEY = "a private key"
_SHAPES = (
    _Shape(_PRIVATE_KEY, r"BEGIN [A-Z2 ]{0,16}PRIVATE KEY", "private_key.PrivateKeyDetector"),
    _Shape("an AWS access key", r"A(?<![A-Za-z0-9+/]A)[KS]IA[A-Z0-9]{16}\b", "aws.AWSKeyDetector"),
    _Shape("a GitHub token", r"gh[pousr]_\w{36}", "github_token.GitHubTokenDetector"),
    _Shape("a GitLab token", r"gl(?:pat|dt|rt|ptt|oas)-", "gitlab_token.GitLabTokenDetector"),
    _Shape("an OpenAI key", r"sk-[\w-]{20,200}T3BlbkFJ", "openai.OpenAIDetector"),
    _Shape("a PyPI token", r"pypi-AgE", "pypi_token.PypiTokenDetector"),
    _Shape("a SendGrid key", r"SG\.[\w-]{22}\.", "sendgrid.SendGridDetector"),
    _Shape("a Slack token", r"xox[abposr]-\d{6}", "slack.SlackDetector"),
    _Shape("a Slack webhook", r"https://hooks\.slack\.com/services/T", "slack.SlackDetector"),
    _Shape("a Stripe key", r"sk_live_", "stripe.StripeDetector"),
    _Shape("a Stripe key", r"rk_live_", "stripe.StripeDetector"),
    _Shape("an Azure key", r"AccountKey=(?!Eby8vdM0)", "azure_storage_key.AzureStorageKeyDetector"),
    # Those that detect-secrets 1.5 does not know.
    _Shape(_PRIVATE_KEY, r"BEGIN ENCRYPTED PRIVATE KEY"),
    _Shape(_PRIVATE_KEY, r"PuTTY-User-Key-File-\d: "),
    _Shape("an Anthropic key", r"sk-ant-[a-z]{3,8}\d\d-[\w-]{32,200}"),
    _Shape("an OpenAI key", r"sk-(?:proj|svcacct|admin)-(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{40,300}"),
    _Shape("an OpenRouter key", r"sk-or-v1-[0-9a-f]{64}"),
    _Shape("a GitHub token", r"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    _Shape("a Google API key", r"AIza(?<![A-Za-z0-9+/]AIza)[\w-]{35}(?![\w+/-])"),
    _Shape("a Hugging Face token", r"hf_(?<!\whf_)[A-Za-z]{34}\b"),
    _Shape("an npm token", r"npm_(?<!\wnpm_)[A-Za-z0-9]{36}\b"),
    _Shape(
        "an AWS secret key",
        r"""(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY)["' ]{0,4}[=:]["' ]{0,4}"""
        r"(?P<value>[A-Za-z0-9+/]{40})(?![\w+/])",
    ),
)


def scan(chunks: Iterable[bytes], path: str, known: Mapping[str, str]) -> Iterator[Secret]:
    """In bounded memory, however long a line is. `known` holds secrets by their variables' names.

    NUL bytes are dropped, which makes UTF-16 and UTF-32 read like any other text.
    """
    is_env_file = bool(_ENV_FILE.fullmatch(PurePosixPath(path.lower()).name))
    values = {
        name: value.encode(errors="surrogateescape").decode("latin-1")
        for name, value in known.items()
    }
    text, begin, lines_before = "", 0, 0

    def up_to(end: int) -> Iterator[Secret]:
        found: dict[int, tuple[str, str, bool]] = {}
        for name, value in values.items():
            for match in re.finditer(re.escape(value), text):
                found.setdefault(match.start(), (f"the value of {name}", value, True))
        for at, kind, value in _shaped(text, is_env_file):
            found.setdefault(at, (kind, value, False))
        line, counted_to = lines_before + 1, 0
        for at in sorted(at for at in found if begin <= at < end):
            line, counted_to = line + text.count("\n", counted_to, at), at
            kind, value, from_environment = found[at]
            yield Secret(kind, line, hashlib.sha256(value.encode()).hexdigest(), from_environment)

    for chunk in chunks:
        if len(text) > 4 * _LONGEST_SECRET:  # What begins near the end may go on in this chunk.
            end = len(text) - _LONGEST_SECRET
            yield from up_to(end)
            lines_before += text.count("\n", 0, end - _CONTEXT)
            text, begin = text[end - _CONTEXT :], _CONTEXT
        text += chunk.replace(b"\0", b"").decode("latin-1")
    yield from up_to(len(text))


def _shaped(text: str, is_env_file: bool) -> Iterator[tuple[int, str, str]]:
    def is_real(value: str) -> bool:
        return not _PLACEHOLDER.search(value) and (is_env_file or not _DOCUMENTED.search(value))

    for shape in _SHAPES:
        for begun in re.finditer(shape.start, text, re.ASCII):
            match = _confirmed(shape.detector, text, begun.start()) if shape.detector else begun
            if match is None:
                continue
            if shape.kind == _PRIVATE_KEY:
                if body := _body_after(match):
                    yield match.start(), shape.kind, body
                continue
            group = match.re.groupindex.get("value", 0)
            if is_real(match[group]):
                yield match.start(group), shape.kind, match[group]
    for match in _ENV_SETTING.finditer(text) if is_env_file else ():
        if is_real(match[1]) and re.search(r"[A-Za-z0-9]{16}|\d.*[A-Z]|[A-Z].*\d", match[1]):
            yield match.start(1), "a provider's key", match[1]


def _body_after(header: re.Match[str]) -> str | None:
    pattern = _PUTTY_BODY if header[0].startswith("PuTTY") else _KEY_BODY
    found = pattern.match(header.string, header.end(), header.start() + _LONGEST_SECRET)
    if found is None or _PLACEHOLDER.match(found["body"]):
        return None
    return _NOT_BASE64.sub("", found["body"])


def _confirmed(detector: str, text: str, at: int) -> re.Match[str] | None:
    matches = (pattern.match(text, at, at + _LONGEST_TOKEN) for pattern in _patterns_of(detector))
    return next(filter(None, matches), None)


@cache
def _patterns_of(detector: str) -> tuple[re.Pattern[str], ...]:
    """Its `analyze_line` gives no position, and for some detectors only part of the value."""
    module, _, name = detector.partition(".")
    return tuple(getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist)
