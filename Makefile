# Every target sets up what it needs in .venv, from Python 3.11+ and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin
WHEELS := .venv-wheels/bin/python tools/wheels
INSTALL := $(BIN)/python -m pip install --quiet --no-build-isolation

PACKS := $(patsubst %/pyproject.toml,%,$(wildcard ops/*/pyproject.toml kernels/*/pyproject.toml plugins/*/pyproject.toml))
DEMO_PACKS := ops/array ops/math ops/nn ops/random ops/state
SOURCES := $(patsubst %/py.typed,%,$(wildcard core/src/oprack/py.typed $(PACKS:%=%/src/*/py.typed)))
editable = $(foreach folder,$(1),-e $(folder))

.PHONY: demo setup test test-all lint format index bench compare compare-api compare-saved clean

demo: .venv/native .venv/demo
	$(BIN)/python examples/digits/train.py

# `pip install .` leaves an egg-info, which would pass for an installed bundle in anything run from this folder.
setup: .venv/native .venv/packs
	@rm -rf oprack.egg-info

test: setup
	$(BIN)/python -m pytest --quiet -n auto --dist loadgroup -m "not slow" $(ARGS)

test-all: setup
	$(BIN)/python -m pytest --quiet -n auto --dist loadgroup $(ARGS)

# The packs are checked apart from the core, whose source would hide the stubs that give `oprack.<name>` its type.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy core/src/oprack
	$(BIN)/mypy $(filter-out core/%,$(SOURCES))

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

index: setup
	$(BIN)/oprack index $(PACKS)
	$(BIN)/python tools/generate_tables.py

# A forced OpenBLAS kernel would handicap NumPy.
bench: peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(PEERS)/python benchmarks/run.py $(ARGS)

compare: peers $(if $(ARGS),,compare-api compare-saved)
	$(PEERS)/python benchmarks/compare.py $(ARGS)

compare-api: peers
	$(PEERS)/python benchmarks/compare_api.py $(ARGS)

compare-saved: peers
	$(PEERS)/python benchmarks/compare_saved.py

clean:
	rm -rf .venv .venv-peers .venv-wheels build dist dist-bundle

.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip "setuptools>=77" "cffi>=1.17"
	touch $@

.venv/native: .venv/tools $(shell find core kernels -name build -prune -o -type f \( -name '*.[ch]' -o -name '*.def' -o -name setup.py -o -name pyproject.toml \) -print)
	$(INSTALL) $(call editable,core kernels/cpu)
	touch $@

.venv/demo: $(DEMO_PACKS:%=%/pyproject.toml) | .venv/native
	$(INSTALL) $(call editable,$(DEMO_PACKS))
	touch $@

.venv/packs: requirements-dev.txt $(PACKS:%=%/pyproject.toml) | .venv/native
	$(INSTALL) -r requirements-dev.txt $(call editable,$(filter-out kernels/cpu,$(PACKS)))
	$(BIN)/python -m compileall -q $(SOURCES)
	touch $@ .venv/demo

# These build from a copy of the tree, with tools of their own: see docs/platforms.md.
.PHONY: wheels test-arm64 other-platforms distributions test-versions
wheels: distributions
	$(WHEELS)/audit.py

test-arm64: distributions
	$(WHEELS)/arm64.py $(ARGS)

other-platforms: .venv-wheels/ready
	$(WHEELS)/other_platforms.py

VERSIONS ?= lowest
test-versions: setup .venv-wheels/ready
	$(WHEELS)/versions.py $(VERSIONS) $(ARGS)

distributions: .venv-wheels/ready
	$(WHEELS)/build_all.py

.venv-wheels/ready: tools/wheels/requirements.txt
	$(PYTHON) -m venv .venv-wheels
	.venv-wheels/bin/python -m pip install --quiet -r $<
	touch $@

# The peers live apart, with oprack installed beside them as a user would have it.
.PHONY: peers
peers: .venv-peers/ready
	rm -rf build/lib* build/bdist*
	$(PEERS)/python -m pip install --quiet --force-reinstall --no-deps .
	$(PEERS)/python -m pip install --quiet ".[all]"

.venv-peers/ready: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/python -m pip install --quiet -r $<
	touch $@
