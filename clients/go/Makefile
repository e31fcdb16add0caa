# Needs only Go. The tests take sheafd and sheaf-relay from the folder in SHEAF_BIN.

SHEAF_BIN ?= ../../target/debug
MODULE := sheaf.invalid/sheaf
VERSION := v0.1.0
PACKED := go.mod go.sum README.md $(filter-out %_test.go,$(wildcard *.go)) $(wildcard sheafpb/*.go adminpb/*.go)
TOOLS := build/tools/.built
GENERATE := PATH="$(CURDIR)/build/tools" build/tools/generate ../../proto

# With -trimpath, the bot's own module cache can share the build cache. The rest shortens a cold
# build, which is mostly the standard library and gRPC.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath '-gcflags=all=-N -l -dwarf=false' -ldflags=-w
export CGO_ENABLED := 0
export GOGC := 400
export GOWORK := off

.PHONY: test lint bot generate build/calls
.DELETE_ON_ERROR:

test: bot
	SHEAF_BIN="$(abspath $(SHEAF_BIN))" go test -count=1 -timeout=5m

lint: $(TOOLS)
	@unformatted=$$(gofmt -l *.go sheafpb adminpb bench examples tools) && test -z "$$unformatted" || \
		{ echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	go -C tools vet ./...
	$(GENERATE) build/generated
	@for it in sheafpb adminpb; do \
		diff -rq -x reason.go build/generated/$$it $$it || { echo "$$it is stale: run make generate"; exit 1; }; \
	done

generate: $(TOOLS)
	$(GENERATE) .

# Not `go tool`, which ignores the flags above and so compiles everything a second time.
$(TOOLS): $(wildcard tools/go.* tools/*/*.go)
	go -C tools build -o ../build/tools/ tool ./...
	touch $@

bot: build/echo

# For `make bench-calls`, so it is optimised.
build/calls:
	GOFLAGS= go build -o $@ ./bench/calls

# The bot is a module of its own that gets the client from build/proxy, and the rest from what is
# already downloaded. Its module cache is thrown away, since the version stays as the code changes.
# For the same reason Go must not use the index that it keeps of each version.
build/echo: $(PACKED) examples/echo/main.go $(TOOLS) Makefile
	rm -rf build/source build/bot $@
	mkdir -p build/source build/bot
	tar -cf - $(PACKED) | tar -xf - -C build/source
	cp ../../LICENSE-* build/source
	build/tools/pack $(MODULE) $(VERSION) build/source build/proxy
	go mod download
	cp examples/echo/main.go go.sum build/bot
	cd build/bot && \
		export GOPROXY="file://$(CURDIR)/build/proxy,file://$$(go env GOMODCACHE)/cache/download" && \
		export GODEBUG=goindex=0 GOMODCACHE="$$PWD/.modules" GONOSUMDB=$(MODULE) GOFLAGS="$$GOFLAGS -modcacherw" && \
		go mod init echo && go mod edit -require=$(MODULE)@$(VERSION) && go build -mod=mod -o ../echo
	rm -rf build/bot/.modules
