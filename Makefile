PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# The extras that users install, and tests of the main job that reach most of their libraries.
EXTRAS = $(shell "$(BIN)/python" -c "import configparser; c = configparser.ConfigParser(); \
	c.read('setup.cfg'); print(','.join(set(c['options.extras_require']) - {'dev', 'docs'}))")
OLDEST_TESTS := tests/cli/test_init.py tests/cli/test_diff.py tests/ui/test_serving.py \
	tests/datasets tests/records/test_values.py tests/cluster/test_shipping.py
OLDEST := $(VENV)-oldest
SDKS := $(VENV)-sdks
DOCS := $(VENV)-docs

.PHONY: demo test test-oldest test-sdks lint docs bench

demo: $(VENV)/.installed
	cd examples/helpdesk && "$(BIN)/python" demo.py

test: $(VENV)/.installed-dev
	"$(BIN)/python" -m pytest -n auto

# Each dependency is installed at the lower bound that setup.cfg declares, and stays there.
test-oldest: $(VENV)/.installed-dev
	"$(BIN)/uv" venv --quiet --clear --python "$(BIN)/python" $(OLDEST)
	"$(BIN)/uv" pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[$(EXTRAS)]"
	"$(BIN)/uv" pip freeze --quiet --python $(OLDEST) --exclude-editable > $(OLDEST)/bounds.txt
	"$(BIN)/uv" pip install --quiet --python $(OLDEST) --constraint $(OLDEST)/bounds.txt \
		openpyxl pandas playwright polars pytest pytest-xdist
	"$(OLDEST)/$(notdir $(BIN))/python" -m pytest -n auto $(OLDEST_TESTS)

# The vendors' SDKs are large, so they get an environment of their own.
test-sdks: $(VENV)/.installed-dev
	"$(BIN)/uv" venv --quiet --allow-existing --python "$(BIN)/python" $(SDKS)
	"$(BIN)/uv" pip install --quiet --python $(SDKS) --editable ".[cost]" -r tests/sdks/requirements.txt
	"$(SDKS)/$(notdir $(BIN))/python" -m pytest tests/sdks

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# The site has the repository's layout, so that the same links work in both.
docs: $(DOCS)/.installed
	rm -rf build/manual
	mkdir -p build/manual/examples
	cp -R README.md CHANGELOG.md CONTRIBUTING.md docs skills build/manual
	cp examples/README.md build/manual/examples
	"$(DOCS)/$(notdir $(BIN))/zensical" build --clean --strict

bench: $(VENV)/.installed-dev
	"$(BIN)/python" -m benchmarks
	"$(BIN)/python" -m benchmarks.web
	"$(BIN)/python" -m benchmarks.capture

$(VENV)/.installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@

$(DOCS)/.installed: setup.cfg
	$(PYTHON) -m venv $(DOCS)
	"$(DOCS)/$(notdir $(BIN))/python" -m pip install --quiet --editable ".[docs]"
	touch $@
