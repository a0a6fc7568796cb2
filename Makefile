PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PEERS := .cache/peers
SHOP := examples/storefront
NPM := $(shell command -v npm)
JOBS ?= logical
# Tests run side by side, so torch's idle threads must sleep, and not spin on another test's core.
# They start hundreds of processes, which must not each compile the source again.
PYTEST := OMP_WAIT_POLICY=PASSIVE PYTHONDONTWRITEBYTECODE= $(BIN)/pytest \
	--numprocesses $(JOBS) --maxprocesses 4 --dist worksteal

.PHONY: install demo test test-bounds test-slow test-full chaos fuzz lint format benchmark stubs

install: $(READY)

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV). The first time takes a few minutes, mostly for torch."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

%/node_modules: %/package.json
	cd $* && npm install --silent --no-audit --no-fund && touch node_modules

# With npm it ends by serving the shop's page: until Ctrl-C on a terminal, and else for a minute.
demo: $(READY) $(if $(NPM),$(SHOP)/node_modules)
	@$(BIN)/solar-stream demo $(if $(NPM),--storefront $(SHOP)) $$([ -t 0 ] || echo --seconds 60)

test: $(READY)
	$(PYTEST) -m 'not slow'

# An index past the end of an array raises here, where it would otherwise read or write stray memory.
test-bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.cache/numba-bounds $(PYTEST) -m 'not slow' \
		tests/kernels tests/models tests/index tests/search tests/training

test-slow: $(READY)
	$(PYTEST) -m slow

test-full: test test-bounds test-slow

KILLS ?= 200
SEED ?= $(shell date +%s)
chaos: $(READY)
	CHAOS_KILLS=$(KILLS) CHAOS_SEED=$(SEED) $(BIN)/pytest -s tests/faults/test_chaos.py

FUZZ ?= catalogs logs filters tokens records checkpoints
FUZZ_SECONDS ?= 600
fuzz: $(READY)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check 'atheris>=3'
	for name in $(FUZZ); do $(BIN)/python -m tests.faults.fuzz $$name $(FUZZ_SECONDS) || exit; done

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

$(PEERS)/.installed: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	$(PEERS)/bin/pip install --quiet --no-deps libpecos==1.2.8
	micromamba create --yes --quiet --prefix $(CURDIR)/.cache/meilisearch --channel conda-forge meilisearch
	touch $@

BENCHMARK ?= relevance
benchmark: $(READY) $(PEERS)/.installed
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks.$(BENCHMARK) $(DATA) $(ARGS)

stubs: $(READY)
	$(BIN)/python proto/generate.py .
