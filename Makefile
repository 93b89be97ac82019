PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed
	run=$$($(BIN)/structrl train partial-reasoning dynobs-pass) && $(BIN)/structrl eval "$$run"

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-bench
	$(BIN)/pytest benchmarks --benchmark-columns=min,median,rounds --benchmark-time-unit=ms

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
