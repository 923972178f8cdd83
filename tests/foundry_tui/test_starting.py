"""What the quickest paths must not wait to import."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("first", "unwanted"),
    [
        (
            "foundry_tui.cli.queue.listing",
            {
                "engine.formations.catalog",
                "engine.core",
                "engine.gateways.git",
                "textual",
                "jinja2",
            },
        ),
        ("foundry_tui.cli.headless, foundry_tui.cli.host", {"grpc", "google.protobuf"}),
        ("foundry_tui.cli.task", {"engine.formations.catalog", "textual", "acp"}),
        (
            "foundry_tui.app, foundry_tui.screens.work.screen",
            {"engine.formations.catalog", "jinja2"},
        ),
    ],
)
def test_it_imports_only_what_it_needs(first, unwanted):
    script = f"import sys, {first}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert unwanted.intersection(imported) == set()
