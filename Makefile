.PHONY: build test bench

build:
	cargo build --release --locked

# Needs only Rust, git, make and a C compiler, and no root.
test:
	cargo test --workspace --locked

# For the options: make bench ARGS=--help
bench:
	@scripts/bench.sh $(ARGS)
