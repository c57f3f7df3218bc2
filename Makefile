PYTHON ?= python3
BIN := .venv/bin
CHOSEN := not thorough

.PHONY: demo kernels test test-all lint

demo: .venv/installed
	$(BIN)/stbfilter demo $(ARGS)

# The tests start hundreds of processes, and Python may be set to keep no bytecode by itself.
kernels: .venv/installed-test
	$(BIN)/python -m compileall -q stbfilter tests/support tools
	$(BIN)/python -m tests.support.kernels

# Many tests wait in real time, so two cores have room for four workers. The receiver lowers its
# decoders' priority, and would let other tests starve them, so everything starts nearly that low.
test: kernels
	nice -n 18 $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder -p tests.support.order \
		-m '$(CHOSEN)' $(ARGS)

test-all:
	STBFILTER_BROWSERS=chromium,firefox $(MAKE) test CHOSEN=

lint: .venv/installed-lint .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Two pips must not work in one folder at once, even under `make -j`.
.venv/installed-lint: | .venv/installed-test
