# `make test` needs only Rust and a C compiler. Checks whose tools are missing say so and are
# skipped, except when CI is set.

CLIENTS := python typescript go kotlin
TOOL_python := python3
TOOL_typescript := npm
TOOL_go := go
TOOL_kotlin := mvn
FOUND := $(foreach it,$(CLIENTS),$(if $(shell command -v $(TOOL_$(it))),$(it)))
MISSING := $(foreach it,$(filter-out $(FOUND),$(CLIENTS)),$(TOOL_$(it)))
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
SHEAF_BIN := $(TARGET)/debug

# With -j, the checks below run side by side, and each keeps its own steps in order.
unexport MAKEFLAGS MFLAGS

.PHONY: test test-rust test-cluster test-constant-time test-clients test-planted-bugs lint lint-rust lint-wasm lint-alone lint-apart lint-clients bench programs tools
.PHONY: $(CLIENTS:%=test-%) $(CLIENTS:%=lint-%) web test-web test-browser lint-web lint-deploy
.PHONY: test-swift bindgen lint-phones
.PHONY: test-wasm test-arm lint-vector bench-wasm bench-arm bench-calls

test: test-rust test-cluster test-constant-time test-clients test-web test-browser test-wasm test-arm

test-rust:
	cargo test --workspace --all-features --locked --no-fail-fast -- --skip cluster::
	for backend in portable avx2; do \
		SHEAF_BACKEND=$$backend cargo test --workspace --all-features --locked \
			--test vectors --test suite --test primitives --test compatibility -- --skip stored:: --skip newer:: || exit; \
	done

# Starts PostgreSQL and NATS on free ports.
test-cluster:
	cargo test --workspace --all-features --locked --no-fail-fast --lib --test cluster --test compatibility --test relay cluster::

test-constant-time:
	crypto/check-constant-time

# The back ends for WebAssembly and NEON, under Node.js and qemu.
WASI := wasm32-wasip1
ARM := aarch64-unknown-linux-gnu
FOR_ARM := --profile emulated --target $(ARM)
CROSS := --locked --config crypto/cross.toml
CROSS_TESTS := cargo test $(CROSS) -p sheaf-crypto --lib --test vectors
# $(call needing,RUST TARGET,TOOLS,COMMAND) runs the command, or says what it lacks.
lacking = $(strip $(if $(wildcard $(shell rustc --print target-libdir --target $(1))),,Rust's target $(1)) \
	$(foreach it,$(2),$(if $(shell command -v $(it)),,$(it))))
needing = $(if $(lacking),@echo "$(if $(CI),FAILED,SKIPPED): $@ needs $(lacking)" >&2; test -z "$(CI)",$(3))

# In the profile that browsers get, so that the compiler's output is tested too.
test-wasm:
	$(call needing,$(WASI),node,$(CROSS_TESTS) --config sdk/web/config.toml --profile web --target $(WASI))

# Keccak has two forms, so it is tested again on a CPU without the SHA-3 extension.
test-arm: programs
	$(call needing,$(ARM),qemu-aarch64 aarch64-linux-gnu-gcc,$(CROSS_TESTS) $(FOR_ARM) && \
		QEMU_CPU=cortex-a53 $(CROSS_TESTS) $(FOR_ARM) -- keccak mkem && \
		cargo build $(CROSS) $(FOR_ARM) -p sheaf-cli && \
		integration-tests/arm "$(SHEAF_BIN)" "$(TARGET)/$(ARM)/emulated/sheaf")

# Not part of `test`, since it builds the simulation again with bugs in it. It copies the target folder, so
# beside `test` it waits for the others that build there.
test-planted-bugs: $(if $(filter test,$(MAKECMDGOALS)),programs test-rust test-cluster)
	integration-tests/simulation/planted-bugs

test-clients: tools test-swift $(FOUND:%=test-%)
	$(if $(filter python,$(FOUND)),$(MAKE) -C integration-tests/languages test SHEAF_BIN="$(SHEAF_BIN)")

$(CLIENTS:%=test-%) test-swift: test-%: programs
	$(MAKE) -C clients/$* test SHEAF_BIN="$(SHEAF_BIN)"

# Both need it, and must not build it side by side.
test-kotlin test-swift: bindgen

bindgen:
	$(MAKE) -C clients/swift bindgen

test-web: tools programs
	$(if $(filter typescript,$(FOUND)),$(MAKE) -C clients/web test SHEAF_BIN="$(SHEAF_BIN)")

# The browser's module, the npm package with it, and the web chat that needs no daemon.
web:
	$(MAKE) -C clients/typescript module
	$(MAKE) -C clients/typescript package
	$(MAKE) -C clients/web standalone

# In `make -j test` it must not build the npm package while the client's own tests do.
test-browser: programs $(if $(filter test,$(MAKECMDGOALS)),test-typescript test-web)
	$(call needing,wasm32-unknown-unknown,npm clang,SHEAF_WEB_BINDGEN="$(SHEAF_BIN)/sheaf-web-bindgen" $(MAKE) web && \
		$(MAKE) -C clients/web test-browser SHEAF_BIN="$(SHEAF_BIN)")

programs:
	cargo build --workspace --all-features --locked --lib --bins --examples

lint: lint-rust lint-wasm lint-vector lint-alone lint-apart lint-clients lint-web lint-deploy
	cd crypto/model && ruff check . && mypy .
	cd crypto/leaks && ruff check . && mypy .
	cd crypto/workloads && ruff check . && mypy .

lint-rust:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings

# This checks the core, the SDK and the API too, as a browser gets them. SQLite needs clang there.
lint-wasm:
	cargo clippy --locked -p sheaf-web --target wasm32-unknown-unknown -- -D warnings

# Not part of `lint`, since it checks every dependency twice more. It needs the two targets, but no NDK
# and no Xcode: `true` stands in for the C compiler, whose output a check does not use.
lint-phones:
	for target in aarch64-linux-android aarch64-apple-ios; do \
		TARGET_CC=true TARGET_AR=true CRATE_CC_NO_DEFAULTS=1 \
			cargo clippy --locked -p sheaf-ffi --target $$target -- -D warnings || exit; \
	done

lint-vector:
	cargo clippy $(CROSS) -p sheaf-crypto --all-features --target $(WASI) --target $(ARM) -- -D warnings

# In a workspace build one crate's features hide what another has forgotten to ask for. So each crate
# is checked alone, and then with each feature that the docs name. CI sets CRATES to fewer.
FEATURES := sheaf-crypto/ml-kem-plus sheaf-kemtls/command sheaf-leaks/watched \
	sheaf-relay/cluster sheaf-relay/kemtls sheaf-sdk/kemtls sheaf-sdk/keyring sheaf-sdk/swoosh
CRATES ?= $(or $(filter sheaf-%,$(shell cargo tree --workspace --locked --depth 0)),$(error cargo lists no crates))
ALONE = $(CRATES) $(FEATURES)

lint-alone:
	for it in $(ALONE); do \
		case $$it in */*) features=$$it;; *) features=;; esac; \
		cargo clippy --locked -p $${it%/*} --features "$$features" -- -D warnings || exit; \
	done

# The two workspaces of their own. The fuzzer's starts from Sheaf's versions, and needs a C++ compiler.
lint-apart:
	cd integration-tests/comparison && cargo fmt --check && cargo clippy --locked --target-dir "$(TARGET)" -- -D warnings
	cp Cargo.lock integration-tests/fuzz/libfuzzer
	cd integration-tests/fuzz/libfuzzer && cargo fmt --check && cargo clippy --target-dir "$(TARGET)" -- -D warnings

lint-clients: tools $(FOUND:%=lint-%)
	$(if $(filter python,$(FOUND)),$(MAKE) -C integration-tests/languages lint)
	$(if $(filter typescript,$(FOUND)),proto/check)

$(CLIENTS:%=lint-%): lint-%:
	$(MAKE) -C clients/$* lint

lint-web: tools
	$(if $(filter typescript,$(FOUND)),$(MAKE) -C clients/web lint)

lint-deploy:
	deploy/validate

tools:
ifneq ($(strip $(MISSING)),)
	@echo "$(if $(CI),FAILED,SKIPPED): some clients' checks need $(strip $(MISSING))" >&2; test -z "$(CI)"
endif

# BASELINE names a folder with another build's sheafd and sheaf-relay; docs/load.md says how it is used.
# sheafd is built apart from sheaf-load, whose test features must not reach it.
bench:
	cargo bench -p sheaf-crypto --features ml-kem-plus --locked; status=$$?; \
	$(MAKE) -k bench-wasm bench-arm || status=1; \
	cargo bench -p sheaf-kemtls --locked || status=1; \
	cargo run --release -p sheaf-load --locked -- week --members 2,10,100,1000 --sample 4 --out "$(TARGET)/load-week" || status=1; \
	cargo run --release -p sheaf-load --locked -- devices senders fan-out cluster stored --seconds 10 || status=1; \
	cargo build --release --locked --bin sheafd && cargo run --release -p sheaf-load --locked -- \
		disk open outbox throughput connect transfer offline costs \
		--out "$(TARGET)/load-device" $(if $(BASELINE),--baseline "$(BASELINE)") || status=1; \
	$(MAKE) web && $(MAKE) -C clients/web size || status=1; \
	$(MAKE) bench-calls || status=1; \
	integration-tests/comparison/run-in-browser || status=1; \
	integration-tests/comparison/run && exit $$status

# It needs what `make web` builds.
bench-calls:
	cargo build --release --locked --bin sheaf --bin sheafd
	cargo build --release --locked -p sheaf-ffi -p sheaf-kotlin-generator
	for it in python go kotlin; do $(MAKE) -C clients/$$it build/calls SHEAF_BIN="$(TARGET)/release" || exit; done
	$(MAKE) -C clients/web bench-calls
	CHROMIUM=$${CHROMIUM:-$$(command -v chromium)} cargo run --release -p sheaf-load --locked -- calls --timeout 600 \
		--out "$(TARGET)/load-calls" $(foreach it,python go kotlin,--client $(it)=clients/$(it)/build/calls) \
		--client typescript=clients/web/build/app/calls/node.js --client browser=clients/web/build/app/calls/browser.js

bench-wasm:
	$(call needing,$(WASI),node python3,crypto/workloads/compare.py wasm)

bench-arm:
	$(call needing,$(ARM),qemu-aarch64 aarch64-linux-gnu-gcc python3,crypto/workloads/compare.py arm)
