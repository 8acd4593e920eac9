PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
# pip compiles no editable source, and where Python may not cache it, every command would start half a second later.
COMPILE := $(BIN)/python -m compileall -q protos strategies server client
UV := .tools/uv/bin/uv
PYTEST_OPTIONS ?= --quiet --numprocesses auto --maxprocesses 4

.PHONY: demo test test-lowest test-newest lint format bench stubs lock install

demo: .venv/.product ## Finish a labeling job against a real server
	$(BIN)/python examples/demo.py

install: .venv/.product ## Put the `querypick` command and the SDK in .venv

test: .venv/.tools ## Run the tests
	$(BIN)/pytest $(PYTEST_OPTIONS)

test-lowest: RESOLUTION := lowest-direct
test-newest: RESOLUTION := highest
# The test tools come second, held to what was chosen for the product, so that none of them lifts a floor.
test-lowest test-newest: $(UV) ## Run the tests on the lowest or the newest versions that pyproject.toml allows
	$(UV) venv --quiet --clear --python .tools/uv/bin/python .tools/$@
	$(UV) pip compile --quiet --python .tools/$@ --resolution $(RESOLUTION) --extra dask \
		pyproject.toml >.tools/$@/versions.txt
	$(UV) pip install --quiet --python .tools/$@ --constraint .tools/$@/versions.txt --editable '.[dev]'
	.tools/$@/bin/pytest $(PYTEST_OPTIONS)

lint: .venv/.tools ## Check style, types, import direction and the contract
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code

format: .venv/.tools
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIN)/buf format --write

bench: .venv/.tools ## Time querypick beside its peers; DATA=folder adds real embeddings
	$(BIN)/python -m benchmarks.speed.against_peers $(if $(DATA),--data "$(DATA)")

stubs: .venv/.tools ## Regenerate the Python stubs and the tables of fields in the docs
	scripts/generate_stubs.sh
	$(BIN)/python scripts/field_tables.py

lock: $(UV) ## Pin new dependencies, and keep the other pins
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.8'

.venv/pyvenv.cfg:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "querypick needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

.venv/.tools: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[dev]'
	$(COMPILE)
	touch $@ .venv/.product
