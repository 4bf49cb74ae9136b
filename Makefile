PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
LOWEST ?= .venv-lowest

.PHONY: demo test test-lowest lint setup

demo: setup
	$(BIN)/zoo caption sgt-nephrectomy --example

# A file's tests stay on one worker, so that its fixtures are built once.
test: setup
	$(BIN)/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

# The same tests, or those in TESTS, on the lowest version that each requirement allows.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install uv
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct \
		-r pyproject.toml --extra dev -e . -e plugins/cholecystectomy
	$(LOWEST)/bin/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: .venv/installed

.venv/installed: pyproject.toml plugins/cholecystectomy/pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[dev]' -e plugins/cholecystectomy
	touch $@
