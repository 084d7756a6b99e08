PYTHON ?= python3
# .venv has the whole product, on the newest releases that TFX allows. The tests that need no TFX
# run in a second environment, on the newest that TensorFlow allows.
BIN := .venv/bin
LATEST := .venv/latest
INSTALLS := pyproject.toml .python-version scripts/install.py $(wildcard requirements/*.txt)
PYTEST := -m pytest -n 2 --dist loadfile

.PHONY: setup demo test lint bench pins

setup: .venv/installed

.venv/installed: $(INSTALLS)
	$(PYTHON) scripts/install.py .venv
	touch $@

$(LATEST)/installed: .venv/installed
	$(PYTHON) scripts/install.py $(LATEST) --latest
	touch $@

demo: setup
	$(BIN)/python scripts/demo.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(LATEST)/installed lint
	$(LATEST)/bin/python $(PYTEST) --ignore tests/pipeline
	$(BIN)/python $(PYTEST) tests/pipeline

# docs/speed.md says what to pass in ARGS.
bench: setup
	$(BIN)/python -m benchmarks.side_by_side $(ARGS)

# Moves requirements/ to the newest releases that pyproject.toml allows. Run `make setup` first.
PIN := $(BIN)/uv pip compile pyproject.toml --upgrade --quiet --no-header --no-annotate \
	--python-platform x86_64-manylinux_2_39
pins:
	$(PIN) --extra dev --python-version $(shell cat .python-version) -o requirements/latest.txt
	$(PIN) --all-extras --python-version 3.13 -o requirements/tfx-3.13.txt
	$(PIN) --all-extras --python-version 3.11 -o requirements/tfx-3.11.txt
