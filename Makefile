# vLLM, Ray, torch_npu and triton-ascend have no build for a newer Python.
PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile

.PHONY: run test quick lint bench lower test-npu

run: .venv/installed
	GRAFT_DEVICE=host $(BIN)/python examples/generate.py
	$(BIN)/python examples/sync_release.py

test: lint
	$(BIN)/python tools/lower.py
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-npu: .venv/installed
	$(BIN)/pip install --quiet --no-warn-conflicts --editable ".[npu]"
	GRAFT_TEST_DEVICE=npu $(BIN)/pytest tests/graft_npu

lower: .venv/installed
	$(BIN)/python tools/lower.py

bench: .venv/installed
	for benchmark in benchmarks/*.py; do $(BIN)/python $$benchmark || exit; done

.venv/installed: pyproject.toml vllm_commit.txt tools/install_vllm.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/python tools/install_vllm.py
	$(BIN)/pip install --quiet --no-warn-conflicts --editable . --group dev
	$(BIN)/python -m compileall -q patches kernels sync
	touch $@
