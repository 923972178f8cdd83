"""What the quickest paths must not wait to import."""

import subprocess
import sys

import pytest

from foundry_tui.app import BEHIND_THE_FIRST_SCREEN

FIRST_SCREEN = "foundry_tui.cli.screen, foundry_tui.screens.work.screen"
ENGINE = {
    "engine.formations.catalog",
    "engine.core",
    "engine.gateways.git",
    "engine.gateways.agents",
    "jinja2",
}


@pytest.mark.parametrize(
    ("first", "unwanted"),
    [
        (
            "foundry_tui.cli.queue.listing",
            {
                *ENGINE,
                "textual",
                "stores.missions.campaigns",
                "stores.work.workflow_runs",
                "stores.settings.sentinels",
            },
        ),
        ("foundry_tui.cli.headless, foundry_tui.cli.host", {"grpc", "google.protobuf"}),
        ("foundry_tui.cli.task", {"engine.formations.catalog", "textual", "acp"}),
        (FIRST_SCREEN, {*ENGINE, "foundry_tui.screens.item.screen"}),
        (", ".join(BEHIND_THE_FIRST_SCREEN), {"engine.formations.catalog", "jinja2"}),
    ],
)
def test_it_imports_only_what_it_needs(first, unwanted):
    script = f"import sys, {first}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert unwanted.intersection(imported) == set()
