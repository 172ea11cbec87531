# Each target sets up what it needs in .venv. Only Python 3.11 or newer and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint check

demo: .venv/demo.stamp
	$(BIN)/handoff-trace demo

test: .venv/dev.stamp
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "handoff-trace needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/demo.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[langgraph]'
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/demo.stamp
