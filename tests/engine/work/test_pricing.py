"""Each expected figure is worked out here from the published prices, not by the code under test."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from engine.gateways.agents import SessionFiles
from engine.gateways.agents.streams import read_result
from engine.work.pricing import price
from stores.settings.document import parse
from stores.settings.rates import Rates
from stores.work.sessions import Usage

CAPTURED = Path(__file__).parents[1] / "gateways/agents/captured"
DAY = date(2026, 12, 25)
MILLION = Usage(input_tokens=10**6, cache_write_tokens=0, output_tokens=0)


def usage_of(name, tmp_path):
    files = SessionFiles(tmp_path, "session")
    shutil.copy(CAPTURED / f"{name}.jsonl", files.transcript)
    return read_result(name.partition("-")[0], files, 0).usage


# Every captured reply billed 100 fresh, 1000 cached, 50 cache-write and 20 output tokens.
@pytest.mark.parametrize(
    ("stream", "model", "tokens", "basis", "usd"),
    [
        ("claude-edit", "opus", 3510, "provider_reported", 0.00375),
        ("claude-two-results", "opus", 3510, "provider_reported", 0.00375),
        ("claude-resumed", "opus", 1170, "provider_reported", 0.00125),
        ("claude-budget", "opus", 3510, "provider_reported", 0.00375),
        # 300 * $2 + 3000 * $0.10 + 150 * $2.50 + 60 * $10, a million
        ("codex-edit", "gpt-6.1-sol", 3510, "partially_priced", 0.001875),
        # 200 * $10 + 2000 * $1 + 100 * $12.50 + 40 * $50
        ("codex-typed", "gpt-6-astra", 2340, "partially_priced", 0.00725),
        # It has no write price, so (300 + 150) * $5 + 3000 * $0.50 + 60 * $30
        ("codex-edit", "gpt-5.5", 3510, "partially_priced", 0.00555),
        # 300 * $8 + 3000 * $0.40 + 150 * $10 + 60 * $40
        ("codex-edit", "gpt-6.3-astra", 3510, "partially_priced", 0.0075),
        ("codex-edit", "gpt-6.2-astra", 3510, "partially_priced", 0.0075),
        ("codex-edit", "gpt-6.2-sol", 3510, "partially_priced", 0.001875),
        ("codex-edit", "gpt-6.1-terra", 3510, "partially_priced", 0.0009375),
        # As gpt-6-astra, the dearest: 300 * $10 + 3000 * $1 + 150 * $12.50 + 60 * $50
        ("codex-edit", "gpt-unheard-of", 3510, "partially_priced", 0.010875),
        ("opencode-edit", "anthropic/claude-sonnet-4-5", 2340, "provider_reported", 0.002175),
        ("claude-sigterm", "opus", 0, "unmeasured", None),
        ("codex-usage-limit", "gpt-6.1-sol", 0, "unmeasured", None),
        ("opencode-sigterm", "openai/gpt-5.4", 0, "unmeasured", None),
    ],
)
def test_captured_usage(tmp_path, stream, model, tokens, basis, usd):
    cost = price(usage_of(stream, tmp_path), model, Rates(), DAY)
    assert (cost.total_tokens, cost.basis, cost.usd) == (tokens, basis, usd and pytest.approx(usd))


def test_the_list_price_agrees_with_what_a_provider_worked_out_for_itself(tmp_path):
    cost = price(usage_of("opencode-edit", tmp_path), "anthropic/claude-sonnet-4-5", Rates(), DAY)
    assert cost.list_usd == pytest.approx(cost.provider_usd)


def test_a_providers_figure_stands_and_the_missing_price_is_still_named(tmp_path):
    cost = price(usage_of("claude-edit", tmp_path), "opus", Rates(), DAY)
    assert (cost.list_usd, cost.unpriced_models) == (None, ("claude-opus-5-6",))


def test_each_model_and_each_cache_lifetime_has_its_own_rate():
    opus = Usage(
        model="claude-opus-5-5",
        cache_write_tokens=3000,
        cache_write_1h_tokens=1000,
        output_tokens=0,
    )
    haiku = MILLION.but(model="claude-haiku-4-5-20251001")
    cost = price(Usage(output_tokens=0, by_model=(opus, haiku)), None, Rates(), DAY)
    assert (cost.basis, cost.usd) == ("list_priced", pytest.approx(2000 * 5e-6 + 1000 * 8e-6 + 1))


def test_unreported_cache_writes_make_a_figure_partial():
    cost = price(MILLION.but(cache_write_tokens=None), "claude-sonnet-5[1m]", Rates(), DAY)
    assert (cost.basis, cost.limitations) == (
        "partially_priced",
        ("cache writes are not reported",),
    )


@pytest.mark.parametrize(("day", "usd"), [(date(2026, 8, 31), 3), (date(2026, 9, 1), 2)])
def test_until_is_inclusive(day, usd):
    assert price(MILLION, "claude-sonnet-5", Rates(), day).usd == usd


def test_an_edit_beats_the_seed_and_an_exact_name_beats_its_base():
    edited = '{"rates": {"openai/gpt-5.4": {"input": 7, "output": 1, "as_of": "2027/1/5"}}}'
    rates = parse(Rates, edited, "file")
    assert [price(MILLION, name, rates, DAY).usd for name in ("openai/gpt-5.4", "gpt-5.4")] == [
        7,
        2.5,
    ]


@pytest.mark.parametrize(
    ("model", "stream", "usd"),
    [
        ("o9", "codex", 10),
        ("anthropic/claude-next", "opencode", 10),
        ("Mine-large", None, 3),
        ("ollama/qwen", "opencode", None),
    ],
)
def test_a_model_with_no_price_is_estimated_at_its_providers_dearest(model, stream, usd):
    mine = {"mine-small": {"input": 1, "output": 1}, "mine-medium": {"input": 3, "output": 1}}
    cost = price(MILLION, model, Rates(rates=mine), DAY, stream)
    assert (cost.usd, cost.estimated_usd, cost.list_usd) == (usd, usd, None)
    assert cost.unpriced_models == (model,)


def test_an_estimate_adds_to_what_has_a_price_and_yields_to_the_providers_figure():
    both = Usage(output_tokens=0, by_model=[MILLION.but(model=m) for m in ("gpt-5.5", "gpt-9")])
    assert price(both, None, Rates(), DAY).usd == 5 + 10
    reported = price(both.but(cost_usd=2), None, Rates(), DAY)
    assert (reported.usd, reported.estimated_usd) == (2, None)
