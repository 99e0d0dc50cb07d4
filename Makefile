PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench

install: .venv/installed
	@scripts/system-packages.sh

.venv/installed: pyproject.toml constraints.txt
	@scripts/system-packages.sh
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

demo: install
	@exec $(BIN)/traycast demo

lint: install .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	@scripts/system-packages.sh test
	$(BIN)/pytest --numprocesses 2 --dist worksteal

bench: install .venv/installed-bench
	$(BIN)/python -m bench
