# `binding` and `test` run wherever Rust does, and take the library from SHEAF_BIN. `package` needs Xcode.

include ../../sdk/ffi/bindgen.mk

IOS := aarch64-apple-ios aarch64-apple-ios-sim
# Rust and the C code in its dependencies must agree on this, and so must Package.swift.
export IPHONEOS_DEPLOYMENT_TARGET := 15.0

.PHONY: package binding test
.DELETE_ON_ERROR:
.DEFAULT_GOAL := package

package:
	cargo build --locked -p sheaf-ffi
	$(MAKE) binding SHEAF_BIN="$(TARGET)/debug"
	for target in $(IOS); do \
		cargo rustc --locked --profile dist -p sheaf-ffi --crate-type staticlib --target $$target || exit; \
	done
	rm -rf build/SheafFFI.xcframework
	xcodebuild -create-xcframework -output build/SheafFFI.xcframework \
		$(foreach it,$(IOS),-library "$(TARGET)/$(it)/dist/libsheaf_ffi.a" -headers build/headers)

binding: $(BINDGEN) $(LIBRARY)
	rm -rf build/Sheaf build/headers
	mkdir -p build/headers
	$(GENERATE_BINDING) --language swift --out-dir build/Sheaf
	mv build/Sheaf/SheafFFI.h build/headers
	mv build/Sheaf/SheafFFI.modulemap build/headers/module.modulemap

# What can be checked without Swift: a C program that names each function that the binding calls must
# compile with the header, and link with the library.
test: binding
	grep -q 'func catchUp(' build/Sheaf/Sheaf.swift
	{ printf '#include "headers/SheafFFI.h"\nvoid *called[] = {\n'; \
		grep -oE '\b(uni)?ffi_sheaf_ffi_[a-z0-9_]+' build/Sheaf/Sheaf.swift | sort -u | sed 's/$$/,/'; \
		printf '};\nint main(void) { return !called[0]; }\n'; } > build/called.c
	$(CC) -D_Nonnull= -D_Nullable= -o build/called build/called.c $(LIBRARY)
