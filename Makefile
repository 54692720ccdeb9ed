PYTHON ?= python3
BIN := .venv/bin
CREATED := .venv/created-by-$(notdir $(PYTHON))

# The tests' subprocesses reuse the bytecode that the first import writes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint api

demo: .venv/installed-core
	$(BIN)/python examples/dropout_search.py

test: .venv/installed-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

api: .venv/installed-dev
	$(BIN)/pdoc --docformat numpy --output-directory build/api sklearn_deepeval

$(CREATED): .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is required. Pass PYTHON=python3.14 to make.")'
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed-core: pyproject.toml $(CREATED)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-test: pyproject.toml $(CREATED)
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@ .venv/installed-core

.venv/installed-dev: pyproject.toml $(CREATED)
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/installed-test .venv/installed-core
