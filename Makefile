# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2
RECENT := import sys; sys.exit(sys.version_info < (3, 11))

.PHONY: train test test-all lint libraries

train: .venv/.core
	$(BIN)/python train.py $(ARGS)

# Compiling first saves the two test processes from each doing all of it. Most of the compiler's
# time goes on optimising, so only test-all runs the code as fully optimised as users get it.
test: export NUMBA_OPT := 1
test: export NUMBA_LOOP_VECTORIZE := 0
test: .venv/.dev
	$(BIN)/ohhell compile
	$(PYTEST) $(ARGS)

# With the long learning runs, the second browser and the examples for other libraries.
test-all: .venv/.libraries
	$(BIN)/ohhell compile
	$(PYTEST) -m '' $(ARGS)

lint: .venv/.libraries
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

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
