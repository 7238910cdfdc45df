# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
RECENT := import sys; sys.exit(sys.version_info < (3, 11))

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

# A .venv that is half made, or was made by too old a Python, is made again.
.venv/.python:
	@if ! $(BIN)/python -c "import pip; $(RECENT)" 2>/dev/null; then \
	  $(PYTHON) -c "$(RECENT)" || { \
	    echo "ohhell needs Python 3.11 or later, and $(PYTHON) is not. Try: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; \
	    exit 2; }; \
	  $(PYTHON) -m venv --clear .venv; \
	fi
	@touch $@

.venv/.core: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable ".[dev]"
	touch $@

.venv/.libraries: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable ".[dev,libraries]"
	touch $@ .venv/.dev
