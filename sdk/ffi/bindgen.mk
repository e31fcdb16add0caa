# For the Makefiles in clients/kotlin and clients/swift: the library, and UniFFI's generator.

ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),$(ROOT)/target))
SHEAF_BIN ?= $(TARGET)/debug
LIBRARY := $(abspath $(SHEAF_BIN))/libsheaf_ffi.$(if $(filter Darwin,$(shell uname)),dylib,so)

UNIFFI_VERSION := $(shell sed -n 's/^uniffi = { version = "=\([^"]*\)".*/\1/p' $(ROOT)/sdk/ffi/Cargo.toml)
UNIFFI_ROOT := $(TARGET)/uniffi-$(UNIFFI_VERSION)
BINDGEN := $(UNIFFI_ROOT)/bin/uniffi-bindgen
GENERATE_BINDING := $(BINDGEN) generate --no-format --metadata-no-deps $(LIBRARY)

# It is no member of the workspace, where it would be linted and would change other crates' features.
$(BINDGEN):
	CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false \
		CARGO_PROFILE_DEV_OVERFLOW_CHECKS=false cargo install --quiet --locked --debug --root $(UNIFFI_ROOT) \
		uniffi@$(UNIFFI_VERSION) --features cli --bin uniffi-bindgen

.PHONY: bindgen
bindgen: $(BINDGEN)
