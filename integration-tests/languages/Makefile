# Uses the Python client's environment. The bots must have been built: `make -C clients/LANG bot`,
# and examples/echo beside the programs in SHEAF_BIN.

SHEAF_BIN ?= ../../target/debug
CLIENT := ../../clients/python
BIN := $(CLIENT)/build/venv/bin

.PHONY: test lint environment

test: environment
	SHEAF_BIN="$(abspath $(SHEAF_BIN))" $(BIN)/pytest

lint: environment
	$(BIN)/ruff format --no-cache --check .
	$(BIN)/ruff check --no-cache .

environment:
	$(MAKE) -C $(CLIENT) environment
