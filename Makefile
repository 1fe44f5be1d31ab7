PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'

.PHONY: train cpu test test-slow test-hosts lint bench setup wheel-check pins docs

train: .venv/.installed
	$(BIN)/python experiments/apex_rail.py $(ARGS)

# `make cpu`, or `make cpu train`, sets up with torch's CPU build.
TORCH_INDEX := $(if $(filter cpu,$(MAKECMDGOALS)),--index-url https://download.pytorch.org/whl/cpu)
cpu: .venv/.installed

# Tests start many processes, which without bytecode would each parse the sources again.
test: SELECTED = not slow and not hosts
test-slow: SELECTED = slow
test-hosts: SELECTED = hosts
test test-slow test-hosts: setup
	$(BIN)/python -m compileall -q rl_platform envs tests/support
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder -m '$(SELECTED)' $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python experiments/benchmarks/peers.py
	$(BIN)/python experiments/benchmarks/prioritized_replay.py
	$(BIN)/python experiments/benchmarks/scale.py
	$(BIN)/python experiments/benchmarks/lunarlander.py

setup: .venv/.installed
	$(BIN)/rlp city fetch

wheel-check: .venv/.installed
	bash .ci/check-wheel

docs: .venv/.installed
	$(BIN)/python docs/write_settings.py

# After changing a dependency. Local labels such as +cpu would tie the pins to one machine, and
# the newest soupsieve would shut out Debian 12's Python.
pins:
	$(BIN)/pip freeze --exclude-editable | sed -e 's/+.*//' -e '/^soupsieve=/d' > constraints.txt

# A .venv is made anew if its first set-up was cut short, or if its Python or pip doesn't work.
# citylearn's own pins clash with Ray's, and it runs well without them.
.venv/.installed: pyproject.toml constraints.txt
	@if [ -e .venv/.unfinished ] || ! { $(BIN)/python $(IS_SUPPORTED) && $(BIN)/pip -V; } >/dev/null 2>&1; then \
	  $(PYTHON) $(IS_SUPPORTED) 2>/dev/null || { \
	    echo "This needs Python 3.11 to 3.14, and '$(PYTHON)' is $$($(PYTHON) -V 2>/dev/null || echo missing)."; \
	    echo "Name another, as in: make train PYTHON=python3.12"; exit 2; } >&2; \
	  echo "Making .venv"; $(PYTHON) -m venv --clear .venv && touch .venv/.unfinished; \
	fi
	@if [ -z "$(TORCH_INDEX)" ] && [ "$$(uname)" = Linux ] && ! $(BIN)/pip show --quiet torch 2>/dev/null; then \
	  echo "On Linux, torch's usual build downloads about 3 GB of CUDA packages."; \
	  echo "If you have no NVIDIA GPU, press Ctrl-C and run 'make cpu' first."; \
	fi
	$(INSTALL) --no-deps $(TORCH_INDEX) torch
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps citylearn
	@rm -f .venv/.unfinished
	@touch $@
