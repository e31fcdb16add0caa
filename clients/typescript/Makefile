# Needs Node.js and npm. `make test` runs the sheafd and sheaf-relay that are in SHEAF_BIN.

SHEAF_BIN ?= ../../target/debug
BIN := node_modules/.bin
NPM := npm --no-audit --no-fund --no-update-notifier --loglevel=error
INSTALL := --ignore-scripts --prefer-offline
TOOLS := node_modules/.package-lock.json
PACKAGE := build/sheaf-client.tgz
COMPILED := build/js/examples/echo.js

.PHONY: test lint tools generate module package bot
.DELETE_ON_ERROR:

test: bot
	SHEAF_BIN="$(SHEAF_BIN)" node --test --test-reporter=spec --test-concurrency=3 \
		--test-timeout=300000 build/js/test/*.test.js

# Compiling checks the types of the source, the tests, the bot and the README's snippets.
lint: $(COMPILED)
	$(BIN)/buf generate --output build/fresh
	diff -r build/fresh/src/gen src/gen || { echo "src/gen is stale: run make generate" >&2; exit 1; }
	$(BIN)/prettier --check . '!src/gen' '!README.md'
	$(BIN)/eslint --max-warnings 0

tools: $(TOOLS)

generate: $(TOOLS)
	$(BIN)/buf generate

# What runs in a browser. It needs clang and Rust's wasm32 target, and `package` takes it if it is there.
module:
	../../sdk/web/build wasm

package: $(PACKAGE)

bot: build/echo

$(TOOLS): package.json package-lock.json
	$(NPM) ci $(INSTALL)
	touch $@

$(PACKAGE): $(TOOLS) tsconfig.json README.md $(shell find src wasm -type f)
	rm -rf dist
	mkdir -p build
	$(NPM) pack --pack-destination build
	mv build/sheaf-client-*.tgz $@

$(COMPILED): $(PACKAGE) tsconfig.test.json $(shell find examples test -type f)
	rm -rf build/js build/readme
	mkdir build/readme
	awk '/^```/ { file = $$0 == "```ts" ? "build/readme/" ++n ".ts" : ""; next } file { print > file }' README.md
	$(BIN)/tsc --project tsconfig.test.json

# An app of its own, which sees only the package. The lock file pins the package's dependencies.
build/app/package.json: $(PACKAGE)
	rm -rf build/app
	mkdir build/app
	cp package-lock.json build/app
	echo '{ "type": "module" }' > $@
	cd build/app && $(NPM) install $(INSTALL) ../$(notdir $(PACKAGE))

build/echo: build/app/package.json $(COMPILED)
	{ echo '#!/usr/bin/env node'; cat $(COMPILED); } > build/app/echo.js
	chmod +x build/app/echo.js
	ln -sf app/echo.js $@
