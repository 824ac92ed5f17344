.PHONY: build deb install uninstall demo test test-full lint advisories bench fuzz storm simulate mutants

# The nine programs, in target/release.
build:
	cargo build --release --locked

# A Debian package, in target/debian. docs/installing.md has the variables of this target and the next two.
deb: $(if $(PROGRAMS),,build)
	@scripts/deb.sh

# It builds nothing, so that root needs no Rust: make && sudo make install
install:
	@scripts/install.sh install

uninstall:
	@scripts/install.sh uninstall

# This and `test` need only Rust, git, make and a C compiler, and no root.
demo:
	@scripts/demo.sh

test:
	cargo test --workspace --locked

# What `test` leaves out: curl, strace, other users, disk faults, an old kernel, the package under systemd, the second
# verifier and a little fuzzing. It needs root or sudo, and installs its tools.
# For one test: make test-full ARGS=sync-order
test-full:
	@scripts/test-full.sh $(ARGS)

# The storm of `test`, at full length. For other choices: make storm PAWL_STORM_SEED=2
PAWL_STORM_KILLS ?= 1000
storm:
	PAWL_STORM_KILLS=$(PAWL_STORM_KILLS) cargo test --workspace --locked --test pipeline storm:: -- --nocapture

# 100,000 seeds, then bugs planted on purpose. For other seeds: make simulate SEEDS=17..18
SEEDS ?= 0..100000
simulate:
	PAWL_SEEDS=$(SEEDS) cargo test --release --locked -p pawl --test simulator -- --nocapture
	@scripts/planted-bugs.sh

# The files that it mutates are in .cargo/mutants.toml.
mutants:
	cargo mutants --output target $(ARGS)

lint:
	@scripts/lint.sh

# Apart from `lint`, because it fetches the advisory database from the network.
advisories:
	cargo deny --locked check advisories

# For the options: make bench ARGS=--help
bench:
	@scripts/bench.sh $(ARGS)

# Ten minutes for each target. For less: make fuzz ARGS="30 law log"
fuzz:
	@scripts/fuzz.sh $(ARGS)
