IBVIGIL_LAB ?= $(CURDIR)/target/lab
export IBVIGIL_LAB

SCRIPTS = .ci/run $(shell find . -name target -prune -o -name .git -prune -o -name '*.sh' -print)

.PHONY: test lint

test:
	tests/lab/unpack.sh fabric monitoring vm browser curl
	cargo test --locked

lint:
	tests/lab/unpack.sh lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	PATH="$(IBVIGIL_LAB)/usr/bin:$$PATH" shellcheck $(SCRIPTS)
