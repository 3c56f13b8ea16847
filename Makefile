# Needs only the Python that .python-version names. Each target makes its own environment in .venv.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint site wheel-check recipes-check

demo: .venv/has-package
	$(BIN)/headwise demo

test: .venv/has-test
	$(BIN)/python -m pytest

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: .venv/has-docs
	$(BIN)/zensical build --clean --strict

wheel-check: .venv/has-lint
	$(BIN)/python .ci/check_wheel.py

recipes-check: .venv/has-recipes .venv/has-lint .venv/has-test
	$(BIN)/mypy recipes --exclude tests
	$(BIN)/python -m pytest recipes/tests

.venv/has-package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-package
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
