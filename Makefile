# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: train test lint libraries

train: .venv/.core
	$(BIN)/python train.py $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses 2 $(ARGS)

lint: .venv/.libraries
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# With these installed, `make test` also runs the examples.
libraries: .venv/.libraries

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@

.venv/.libraries: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev,libraries]"
	touch $@ .venv/.dev
