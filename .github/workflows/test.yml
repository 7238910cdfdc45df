# Real machines, for the systems that .ci/run can only stand in for.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install PyTorch without CUDA
        if: runner.os == 'Linux'
        run: python -m pip install --constraint constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch
      - name: Install as a user does
        run: python -m pip install --constraint constraints.txt .
      - name: Train, resume, evaluate and play
        run: python .ci/smoke.py
      - name: Install as a contributor does
        run: python -m pip install --constraint constraints.txt --editable ".[dev]"
      - name: Compile
        run: ohhell compile
      - name: Test
        run: python -m pytest --numprocesses 2
