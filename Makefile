PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
TIMINGS := --benchmark-columns=min,median,rounds --benchmark-time-unit=ms

.PHONY: demo test test-system docs lint bench races results test-gpu bench-gpu

demo: .venv/.installed
	run=$$($(BIN)/structrl train partial-reasoning dynobs-pass) \
		&& $(BIN)/structrl eval "$$run" && $(BIN)/structrl report "$$run"

test: .venv/.installed-dev
	$(PYTEST) -m 'not system'

# The slow tests. They need Chromium and iproute2.
test-system: docs
	$(PYTEST) -m system

docs: .venv/.installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" zensical build --clean --strict

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-peers
	$(BIN)/pytest benchmarks $(TIMINGS)
	$(BIN)/python benchmarks/page.py

races: .venv/.installed-peers
	for race in cartpole doorkey; do for seed in 301 302 303; do \
		$(BIN)/python benchmarks/races.py $$race $$seed || exit; done; done > results/races.jsonl
	$(BIN)/python benchmarks/page.py

results: .venv/.installed-dev
	PYTHONPATH=benchmarks $(BIN)/python -m claims.page

# LightZero has no build for a later Python, and needs NumPy 1.
LIGHTZERO_PYTHON ?= python3.11

.venv/.installed-peers: .venv/.installed-dev benchmarks/lightzero.txt
	$(BIN)/pip install --quiet --constraint constraints.txt sb3-contrib slot-attention
	$(LIGHTZERO_PYTHON) -m venv .venv-lightzero
	.venv-lightzero/bin/pip install --quiet --requirement benchmarks/lightzero.txt
	.venv-lightzero/bin/pip install --quiet --no-deps DI-engine==0.5.3 lightzero==0.2.0
	touch $@

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# These use the machine's own CUDA builds of torch, numba-cuda and jax, and its pytest. For a machine
# with no network, run `make wheels` on another, and take that folder along.
GPU_PYTHON ?= python3
GPU_PYTHON_VERSION ?= 3.12
ON_GPU := PYTHONPATH=src:.gpu-packages XLA_PYTHON_CLIENT_PREALLOCATE=false $(GPU_PYTHON)

test-gpu: has-gpu .gpu-packages
	$(ON_GPU) -m pytest tests/test_gpu.py -W default

bench-gpu: has-gpu .gpu-packages
	$(ON_GPU) -m pytest benchmarks/test_search.py benchmarks/test_training.py -k gpu -W default $(TIMINGS)

.PHONY: has-gpu
has-gpu:
	@$(GPU_PYTHON) -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch sees no GPU")'

wheels:
	$(GPU_PYTHON) -m pip download --quiet --no-deps --only-binary :all: --constraint constraints.txt \
		--python-version $(GPU_PYTHON_VERSION) --dest $@ \
		farama-notifications gymnasium jsonargparse mctx minigrid numpy pygame-ce zstandard

.gpu-packages: | wheels
	$(GPU_PYTHON) -m pip install --quiet --no-deps --no-index --target $@ wheels/*.whl
