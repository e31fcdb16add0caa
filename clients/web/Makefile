# Needs Node.js and npm. `make test` also needs Chromium, and runs the programs in SHEAF_BIN, which
# have the page built in: after `make build`, build them again, or set BUNDLE=../../daemon/web.

SHEAF_BIN ?= ../../target/debug
SUITES ?= chat sending reading people messenger
BIN := node_modules/.bin
TOOLS := node_modules/.package-lock.json
EMBEDDED := ../../daemon/web
CHROMIUM ?= $(firstword $(foreach it,chromium chromium-browser google-chrome,$(shell command -v $(it))))
FIREFOX ?= $(firstword $(foreach it,firefox firefox-esr,$(shell command -v $(it))))
PACKAGE := ../typescript/build/sheaf-client.tgz
NPM := npm --no-audit --no-fund --no-update-notifier --loglevel=error --ignore-scripts --prefer-offline
FOR_NODE := $(BIN)/esbuild --bundle --platform=node --format=esm --packages=external --log-level=warning

.PHONY: build standalone test test-browser size bench-programs bench-calls lint

build: build/bundle.js
	node $< with-daemon $(EMBEDDED)

# The page that needs no daemon. `make web`, in the top folder, first builds the module that it runs.
standalone: build/bundle.js
	node $< standalone dist
	gzip -9 --keep --force dist/*.js dist/*.wasm

test: $(TOOLS)
ifeq ($(CHROMIUM),)
	@echo "$(if $(CI),FAILED,SKIPPED): the web chat's tests need chromium on PATH, or CHROMIUM" >&2; test -z "$(CI)"
else
	$(FOR_NODE) $(SUITES:%=test/%.test.ts) --outdir=build
	SHEAF_BIN="$(SHEAF_BIN)" CHROMIUM="$(CHROMIUM)" \
		node --test --test-reporter=spec --test-timeout=600000 --test-concurrency=1 \
		$(SUITES:%=build/%.test.js)
endif

# It tests what `make web`, in the top folder, has built.
test-browser: $(TOOLS) build/app/dist
ifeq ($(and $(CHROMIUM),$(FIREFOX),$(wildcard /usr/sbin/nginx)),)
	@echo "$(if $(CI),FAILED,SKIPPED): the browser tests need Chromium, Firefox and nginx" >&2; test -z "$(CI)"
else
	$(FOR_NODE) test/device.test.ts --outdir=build
	SHEAF_BIN="$(SHEAF_BIN)" CHROMIUM="$(CHROMIUM)" FIREFOX="$(FIREFOX)" \
		node --test --test-reporter=spec --test-timeout=900000 build/device.test.js
endif

# The manual's page and the tests' own, in an app that sees only the package. The client's lock file
# pins the package's dependencies.
build/app/dist: $(PACKAGE) $(TOOLS) ../../docs/browser.md $(wildcard test/driver/*)
	rm -rf build/app
	mkdir -p build/app
	cp -r test/driver ../typescript/package-lock.json build/app
	echo '{ "type": "module" }' > build/app/package.json
	awk '/^```/ { on = $$0 == "```html"; next } on' ../../docs/browser.md > build/app/index.html
	cd build/app && $(NPM) install ../../$(PACKAGE)
	$(BIN)/vite build --logLevel warn build/app/driver
	$(BIN)/vite build --logLevel warn build/app

# What an app's visitors download of Sheaf, beside the target.
size: build/app/dist
	@for file in build/app/driver/dist/assets/*; do echo "$$(gzip -9 < $$file | wc -c) $${file##*/}"; done | \
		awk '{ print; total += $$1 } END { print total, "bytes gzipped, at most 1000000:", (total > 1e6 ? "MISSED" : "met"); exit total > 1e6 }'

# For integration-tests/comparison/run-in-browser. ts-mls loads each suite's library on demand.
bench-programs: $(TOOLS)
	$(FOR_NODE) bench/serve.ts bench/wasi.ts --outdir=build/bench
	$(BIN)/esbuild --bundle --format=esm --log-level=error bench/mls.ts bench/program.ts --outdir=build/bench

# For `make bench-calls` in the top folder. Both run the packed client, from the app's folder.
CALLS := build/app/calls
bench-calls: build/app/dist
	$(FOR_NODE) bench/calls/node.ts bench/calls/browser.ts --outdir=$(CALLS) --tsconfig-raw={} \
		--banner:js='#!/usr/bin/env node'
	chmod +x $(CALLS)/*.js
	$(BIN)/esbuild --bundle --format=esm --log-level=warning --outdir=$(CALLS) \
		--alias:sheaf-client=./build/app/node_modules/sheaf-client/dist/browser/index.js \
		in-page=bench/calls/in-page.ts worker=build/app/node_modules/sheaf-client/dist/browser/worker.js
	cp build/app/node_modules/sheaf-client/wasm/*.wasm $(CALLS)

lint: build/bundle.js
	node $< with-daemon build/fresh
	diff -rq build/fresh $(EMBEDDED) || { echo "daemon/web is stale: run make -C clients/web build" >&2; exit 1; }
	$(BIN)/tsc
	$(BIN)/prettier --config package.json --check . ../../crypto/wasi.mjs
	$(BIN)/eslint --max-warnings 0
	$(BIN)/eslint --max-warnings 0 --global WebAssembly --stdin --stdin-filename wasi.mjs < ../../crypto/wasi.mjs

build/bundle.js: tools/bundle.ts $(TOOLS)
	$(FOR_NODE) $< --outfile=$@

$(TOOLS): package.json package-lock.json
	$(NPM) ci
	touch $@
