# Each target sets up what it needs in .venv, at the versions in constraints.txt.
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2

# The Pythons that pyproject.toml allows. Unless PYTHON names one, the first that works is used.
VERSIONS := 3.11 3.12 3.13 3.14
PYTHON ?= python3 $(addprefix python,$(VERSIONS)) python \
	$(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/*/bin/python3)
SUITABLE := import sys; sys.exit('%d.%d' % sys.version_info[:2] not in '$(VERSIONS)'.split())

.PHONY: train test test-all lint docs libraries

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

docs: .venv/.docs
	$(BIN)/sphinx-build -W --keep-going -b html docs build/docs

libraries: .venv/.libraries

# A .venv that is half made, or was made by an unsuitable Python, is made again.
.venv/.python:
	@$(BIN)/python -c "import pip; $(SUITABLE)" 2>/dev/null && exit 0; \
	for python in $(PYTHON); do \
	  if $$python -c "import ensurepip; $(SUITABLE)" 2>/dev/null; then \
	    exec $$python -m venv --clear .venv; \
	  fi; \
	done; \
	echo "ohhell needs Python $(firstword $(VERSIONS)) to $(lastword $(VERSIONS)) with its venv module" \
	  "(python3-venv on Debian and Ubuntu), and found none." >&2; \
	echo "Install one, as with 'uv python install $(lastword $(VERSIONS))' or from python.org, and run make again." >&2; \
	echo "If it is not on the PATH: make $(MAKECMDGOALS) PYTHON=/path/to/python" >&2; \
	exit 2
	@touch $@

.venv/.core: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable .
	touch $@

.venv/.docs: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable ".[docs]"
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/.core .venv/.docs

.venv/.libraries: pyproject.toml constraints.txt | .venv/.python
	$(INSTALL) --editable ".[dev,libraries]"
	touch $@ .venv/.core .venv/.docs .venv/.dev
