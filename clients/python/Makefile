# Everything that these targets install or build is under build/. The tests run against the
# installed wheel, and take sheafd and sheaf-relay from SHEAF_BIN.

PYTHON ?= python3
SHEAF_BIN ?= ../../target/debug

BIN := $(CURDIR)/build/venv/bin
PIP := $(BIN)/pip --quiet --disable-pip-version-check
SOURCES := $(shell find src -type f -not -name '*.pyc')

.PHONY: generate lint bot test environment

generate: build/tools.done
	$(BIN)/python tools/generate.py

lint: build/tools.done
	$(BIN)/python tools/generate.py --check
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

bot: build/echo

test: bot
	SHEAF_BIN="$(abspath $(SHEAF_BIN))" $(BIN)/pytest

# The tools and the installed client, for other folders' tests.
environment: build/wheel.done

build/tools.done: requirements.txt
	$(PYTHON) -m venv --clear build/venv
	$(PIP) install --no-compile --no-deps --requirement $<
	touch $@

build/wheel.done: build/tools.done pyproject.toml README.md $(SOURCES)
	rm -rf build/dist
	$(PIP) wheel --no-build-isolation --no-deps --wheel-dir build/dist .
	$(PIP) install --no-index --no-deps --force-reinstall build/dist/*.whl
	touch $@

build/echo: examples/echo.py
build/calls: bench/calls.py
build/echo build/calls: build/wheel.done
	printf '#!/bin/sh\nexec "%s" "%s" "$$@"\n' "$(BIN)/python" "$(CURDIR)/$(filter %.py,$^)" > $@
	chmod +x $@
