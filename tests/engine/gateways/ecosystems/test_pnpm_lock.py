import re

import pytest

from engine.gateways.ecosystems.manifests import npm
from engine.gateways.ecosystems.tree import Tree
from tests.support.dependencies import locked, reasons, stock

MANIFEST = '{"dependencies": {"pad": "1.10", "@scope/far": "^2.0.0"}}'
LOCK = """\
---
lockfileVersion: '9.0'
packages:
  pnpm@10.0.0:
    resolution: {integrity: sha512-AAAA}
---
lockfileVersion: '9.0'

packages:
# A comment ends nothing.
  '@scope/far@2.1.0':
    resolution: {integrity: sha512-BBBB, tarball: https://example.com/far.tgz?v=2}

  pad@1.10.0:
    resolution: {integrity: sha512-CCCC}
    engines: {node: '>=18'}

snapshots:

  pad@1.10.0: {}

importers:
  .:
    dependencies:
      '@scope/far': {specifier: ^2.0.0, version: 2.1.0(pad@1.10.0)}
      pad:
        specifier: 1.10
        version: 1.10.0
"""


@pytest.mark.parametrize(
    "saved",
    [LOCK, "\ufeff" + LOCK.replace("\n", "\r\n"), re.sub(r"(?m)^ +", r"\g<0>\g<0>", LOCK)],
    ids=["as pnpm writes it", "on Windows", "indented by four"],
)
def test_the_last_document_is_read_with_its_versions_as_text(saved):
    inventory = stock({"package.json": MANIFEST, "pnpm-lock.yaml": saved})
    assert locked(inventory) == {"pad": ("1.10.0", "1.10"), "@scope/far": ("2.1.0", "^2.0.0")}
    packages = npm.lock(Tree({"pnpm-lock.yaml": saved.encode()}), "pnpm-lock.yaml").packages
    assert [(it.package, it.version) for it in packages] == [
        ("@scope/far", "2.1.0"),
        ("pad", "1.10.0"),
    ]


@pytest.mark.parametrize("before", ["  pad@1.10.0:\n", "  pad@1.10.0: {}"])
def test_a_merge_conflict_anywhere_makes_it_unreadable(before):
    conflicted = LOCK.replace(
        before, f"<<<<<<< HEAD\n  a@1: {{}}\n=======\n>>>>>>> theirs\n{before}"
    )
    [reason] = reasons(stock({"package.json": MANIFEST, "pnpm-lock.yaml": conflicted})).values()
    assert reason.startswith("pnpm-lock.yaml cannot be read: ")
