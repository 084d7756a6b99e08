PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup demo test lint bench pins

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt scripts/install.py
	$(PYTHON) -m venv .venv
	$(BIN)/python scripts/install.py
	touch $@

demo: setup
	$(BIN)/python scripts/demo.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

# docs/speed.md says what to pass in ARGS.
bench: setup
	$(BIN)/python -m benchmarks.side_by_side $(ARGS)

# Rewrites requirements.txt from pyproject.toml. Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --quiet --no-header --no-annotate \
		--python-version 3.11 --python-platform x86_64-manylinux_2_39 -o requirements.txt
