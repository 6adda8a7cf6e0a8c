PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile

.PHONY: run test quick lint bench lower test-npu

run: .venv/installed
	GRAFT_DEVICE=host $(BIN)/python examples/generate.py
	$(BIN)/python examples/sync_release.py

test: lint
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

.venv/installed: pyproject.toml vllm_commit.txt tools/install_vllm.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/python tools/install_vllm.py
	$(BIN)/pip install --quiet --no-warn-conflicts --editable . --group dev
	touch $@
