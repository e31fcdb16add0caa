# `make test` needs only Rust and a C compiler. Checks whose tools are missing say so and are
# skipped, except when CI is set.

.PHONY: test lint bench

test:
	cargo test --workspace --locked --no-fail-fast
	crypto/check-constant-time

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	cargo clippy --locked -- -D warnings
	cd crypto/model && ruff check . && mypy .

bench:
	cargo bench -p sheaf-crypto --locked
