PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench everything

demo: $(VENV)/base.done
	$(BIN)/fastcmb demo

test: $(VENV)/test.done
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/bench.done $(VENV)/spark.done
	$(BIN)/python -m benchmarks.compare

# Every extra, so that no test is skipped for want of a package.
everything: $(foreach extra,test lint bench ensemble deep spark cuda,$(VENV)/$(extra).done)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
