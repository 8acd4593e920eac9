PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: demo test lint format bench stubs lock install

demo: .venv/.product ## Run a labeling loop against a real server
	$(BIN)/python examples/demo.py

install: .venv/.product ## Put the `querypick` command and the SDK in .venv

test: .venv/.tools ## Run the tests
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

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

stubs: ## Regenerate the Python stubs after a change to a .proto file
	scripts/generate_stubs.sh

lock: ## Pin every dependency anew; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

.venv/pyvenv.cfg:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "querypick needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

.venv/.tools: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.product
