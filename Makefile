PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: train test lint bench setup wheel-check pins docs

train: .venv/.installed
	$(BIN)/python experiments/apex_rail.py $(ARGS)

# Tests start many processes, which without bytecode would each parse the sources again.
test: setup
	$(BIN)/python -m compileall -q rl_platform envs tests/support
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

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

# citylearn's own pins clash with Ray's, and it runs well without them.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps citylearn
	touch $@
