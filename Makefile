PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
RELEASE := $(shell cat tests/released/commit)
CORE_STORIES := a_bucket a_night a_rust_client a_trigger a_workflow confinement dry_runs finish_a_change gates hooks \
	install one_agent_at_a_time owners_checkout privacy verdicts

.PHONY: demo test test-all test-stories test-core-stories test-crashes test-all-crashes test-upgrade test-conda test-agents test-ecosystems test-forges test-cluster test-host lint kill-sweep reference released-names screenshots bench bench-screen bench-deps bench-runs bench-warm bench-sandbox bench-remote

demo: $(INSTALLED)
	$(BIN)/foundry demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal --ignore tests/stories

test-all: lint test test-stories test-all-crashes test-upgrade test-forges test-cluster test-agents test-ecosystems test-host test-conda

test-core-stories: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal $(CORE_STORIES:%=tests/stories/test_%.py)

test-stories: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal tests/stories

test-crashes: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal -m 'crashes and not long'

test-all-crashes: $(INSTALLED)
	$(BIN)/pytest -n auto --dist worksteal -m crashes

test-upgrade: $(INSTALLED) .release/installed
	$(BIN)/pytest -n auto --dist worksteal -m upgrade tests/upgrade

test-conda: $(INSTALLED) .conda/created
	.conda/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt .
	$(BIN)/pytest -m conda tests/conda

test-agents: $(INSTALLED)
	tests/agents/run $(BIN)/pytest -m agents tests/agents

test-ecosystems: $(INSTALLED)
	tests/ecosystems/run $(BIN)/pytest -m ecosystems tests/ecosystems

test-forges: $(INSTALLED)
	tests/forges/run $(BIN)/pytest -n auto --dist worksteal -m forges tests/forges

test-cluster: $(INSTALLED)
	tests/cluster/run $(BIN)/pytest -m cluster tests/cluster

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
	$(BIN)/python -m grpc_tools.protoc -I foundry_tui/rpc -o foundry_tui/rpc/foundry.binpb foundry.proto

released-names: $(INSTALLED)
	$(BIN)/python -m tests.released.names

screenshots: $(INSTALLED)
	$(BIN)/python -m tests.foundry_tui.support_pictures

bench: $(INSTALLED) .bench/installed
	$(BIN)/python -m tests.benchmarks.speed

bench-screen: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.control_centre

bench-deps: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.dependencies

bench-sandbox: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.confinement

bench-remote: $(INSTALLED)
	tests/cluster/run $(BIN)/python -m tests.benchmarks.remote_process

bench-warm: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.warm_worktrees

bench-runs: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks.many_runs

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

.bench/installed: tests/benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# With the dependencies that it pinned, since today's code may drop one that it needs.
.release/installed: tests/released/commit
	@git cat-file -e $(RELEASE) || { echo "make test-upgrade needs the release's commit: git fetch --unshallow" >&2; exit 1; }
	rm -rf .release
	$(PYTHON) -m venv .release
	git archive --prefix source/ --output .release/source.tar $(RELEASE)
	tar -xf .release/source.tar -C .release
	.release/bin/pip install --quiet --disable-pip-version-check --no-compile -c .release/source/constraints.txt .release/source
	rm -r .release/source .release/source.tar
	touch $@

.conda/created:
	@command -v micromamba >/dev/null || { echo "make test-conda needs micromamba on PATH." >&2; exit 1; }
	rm -rf .conda
	micromamba create --quiet --yes --prefix $(CURDIR)/.conda --override-channels --channel conda-forge python=3.12 pip
	touch $@
