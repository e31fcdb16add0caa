# Needs Maven and a JDK. `test` and `bot` take the library, the generator and the programs from
# SHEAF_BIN; `install` builds what it needs.

include ../../sdk/ffi/bindgen.mk

MAVEN := mvn --batch-mode --no-transfer-progress
PROTO := $(ROOT)/proto/sheaf/daemon/v1/daemon.proto
GENERATOR := $(abspath $(SHEAF_BIN))/sheaf-kotlin-generator
SOURCES := pom.xml build/generated.done $(shell find src/main -type f)
# The tests install a build under a version of its own, which no app takes by mistake.
TESTED := 0-test

.PHONY: install android test lint format bot
.DELETE_ON_ERROR:
.DEFAULT_GOAL := install

install:
	cargo build --locked --release -p sheaf-ffi -p sheaf-kotlin-generator
	rm -f build/generated.done
	$(MAKE) build/generated.done SHEAF_BIN="$(TARGET)/release"
	$(MAVEN) --quiet install -Dmaven.test.skip
	rm build/generated.done

# Needs cargo-ndk and the NDK; see docs/phones.md.
android: install
	cd $(ROOT) && cargo ndk -t arm64-v8a -t x86_64 --platform 24 -o $(CURDIR)/build/jniLibs \
		build --locked --profile dist -p sheaf-ffi

test: build/generated.done
	SHEAF_BIN="$(abspath $(SHEAF_BIN))" $(MAVEN) install -Drevision=$(TESTED)
	touch build/installed.done
	$(MAKE) bot

lint:
	$(MAVEN) --quiet ktlint:check

format:
	$(MAVEN) --quiet ktlint:format

bot: build/echo

# The options go in a copy of daemon.proto, so that code which others generate from it stays as it is.
build/generated.done: $(PROTO) $(GENERATOR) $(LIBRARY) $(BINDGEN) $(ROOT)/sdk/ffi/uniffi.toml
	rm -rf build/generated build/native build/maven
	mkdir -p build/generated/proto/sheaf/daemon/v1 build/generated/kotlin build/native
	{ cat $(PROTO); echo 'option java_multiple_files = true;'; } > build/generated/proto/sheaf/daemon/v1/daemon.proto
	$(GENERATOR) $(PROTO) > build/generated/kotlin/Calls.kt
	$(GENERATE_BINDING) --language kotlin --out-dir build/generated/kotlin
	cp $(LIBRARY) build/native
	touch $@

build/installed.done: $(SOURCES)
	$(MAVEN) --quiet install -Drevision=$(TESTED) -Dmaven.test.skip
	touch $@

# The bot is built outside the checkout, from the installed client, together with each snippet of the
# README and of docs/phones.md, and the program for `make bench-calls`. The first snippet is the bot.
build/echo: build/installed.done bench/Calls.kt $(shell find examples/echo/src -type f) examples/echo/pom.xml README.md $(ROOT)/docs/phones.md
	rm -rf build/bot
	app=$$(mktemp -d) && trap 'rm -rf "$$app"' EXIT && \
		cp -R .mvn examples/echo/pom.xml examples/echo/src "$$app" && cp bench/Calls.kt "$$app/src/main/kotlin" && \
		awk -v to="$$app/src/main/kotlin/snippet" -f snippets.awk README.md $(ROOT)/docs/phones.md && \
		tail -n +2 "$$app/src/main/kotlin/snippet1.kt" | diff - examples/echo/src/main/kotlin/Echo.kt && \
		(cd "$$app" && $(MAVEN) --quiet -Dsheaf.version=$(TESTED) kotlin:compile dependency:copy-dependencies) && \
		mv "$$app/target" build/bot
	printf '#!/bin/sh\nexec java -XX:TieredStopAtLevel=1 -cp "%s/classes:%s/dependency/*" EchoKt "$$@"\n' \
		"$(CURDIR)/build/bot" "$(CURDIR)/build/bot" > $@
	chmod +x $@

build/calls: build/echo
	sed 's/-XX:TieredStopAtLevel=1 //; s/EchoKt/bench.CallsKt/' $< > $@
	chmod +x $@
