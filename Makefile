PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-agents lint kill-sweep

demo: $(INSTALLED)
	$(BIN)/foundry demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal

test-agents: $(INSTALLED)
	tests/agents/run $(BIN)/pytest -m agents tests/agents

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

kill-sweep: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.kill_sweep

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
