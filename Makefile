PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench

demo: $(VENV)/.installed
	cd examples/helpdesk && "$(BIN)/python" demo.py

test: $(VENV)/.installed-dev
	"$(BIN)/python" -m pytest -n auto

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: $(VENV)/.installed-dev
	"$(BIN)/python" -m benchmarks
	"$(BIN)/python" -m benchmarks.web

$(VENV)/.installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@
