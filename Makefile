PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-stories test-crashes test-agents test-ecosystems test-host lint kill-sweep reference screenshots bench bench-screen bench-deps

demo: $(INSTALLED)
	$(BIN)/foundry demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal --ignore tests/stories

test-stories: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal tests/stories

test-crashes: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal -m crashes

test-agents: $(INSTALLED)
	tests/agents/run $(BIN)/pytest -m agents tests/agents

test-ecosystems: $(INSTALLED)
	tests/ecosystems/run $(BIN)/pytest -m ecosystems tests/ecosystems

test-host: $(INSTALLED)
	tests/host/run $(BIN)/pytest -m host tests/host

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

kill-sweep: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.kill_sweep

reference: $(INSTALLED)
	$(BIN)/python -m tests.reference.pages

screenshots: $(INSTALLED)
	$(BIN)/python -m tests.foundry_tui.support_pictures

bench: $(INSTALLED) .bench/installed
	$(BIN)/python -m tests.benchmarks.speed

bench-screen: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.control_centre

bench-deps: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.dependencies

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

.bench/installed: tests/benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
