PYTHON ?= python3
ARGS ?= --goals microwave kettle
BIN := .venv/bin
LOWEST := .venv-lowest
PYTEST_ARGS ?= --numprocesses 2 --dist worksteal
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install play train test lint test-wheel test-lowest benchmark

install: .venv/.core

play: .venv/.play
	$(BIN)/brigade play $(RUN)

train: .venv/.core
	$(BIN)/brigade train $(ARGS)

test: .venv/.extras
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-wheel: .venv/.extras
	bash .ci/test-wheel

# Tests the lower bounds in pyproject.toml. Run it with the oldest Python that we support, since the
# oldest releases have no wheels for newer ones.
test-lowest: .venv/.extras
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --resolution lowest-direct \
		--requirements pyproject.toml --all-extras --editable .
	$(LOWEST)/bin/lint-imports --no-cache
	$(LOWEST)/bin/pytest $(PYTEST_ARGS)

benchmark: .venv/.extras
	$(BIN)/python scripts/benchmark.py --quick

.venv/.core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.play: .venv/.core
	$(PIP) --editable ".[play]"
	touch $@

# pygame and pygame-ce install the same files, so removing one breaks the other. Both go together.
.venv/.extras: .venv/.core
	if $(BIN)/python -m pip show --quiet pygame 2>/dev/null; then \
		$(BIN)/python -m pip uninstall --quiet --yes pygame pygame-ce; fi
	$(PIP) --editable ".[bench,data,dev,export,ogbench,play,ray,teleop,viz]"
	touch $@
