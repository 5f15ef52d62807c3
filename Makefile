PYTHON ?= python3
ARGS ?= --goals microwave kettle
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install train test lint test-wheel benchmark

install: .venv/.core

train: .venv/.core
	$(BIN)/brigade train $(ARGS)

test: .venv/.extras
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-wheel: .venv/.extras
	bash .ci/test-wheel

benchmark: .venv/.extras
	$(BIN)/python scripts/benchmark.py --quick

.venv/.core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.extras: .venv/.core
	$(PIP) --editable ".[bench,data,dev,export,ray,teleop,viz]"
	touch $@
