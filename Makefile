IBVIGIL_LAB ?= $(CURDIR)/target/lab
export IBVIGIL_LAB
# The end-to-end tests mostly wait, so even two cores can run four.
RUST_TEST_THREADS ?= 4
export RUST_TEST_THREADS

SCRIPTS = .ci/run $(shell find . -name target -prune -o -name .git -prune -o -name '*.sh' -print)

.PHONY: test lint bench fuzz soak package image manifests test-package demo

test:
	tests/lab/unpack.sh fabric monitoring vm browser clock curl
	cargo test --locked

# ONLY picks some of: log node idle fabric large-log large-fabric
bench:
	tests/lab/unpack.sh fabric peers
	cargo bench --locked --bench peers -- $(ONLY)

demo:
	tests/lab/unpack.sh fabric monitoring
	cargo build --locked --bin ibvigil --example sa_traffic --example demo
	cargo run --locked --quiet --example demo

lint:
	tests/lab/unpack.sh lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test packaging -- -D warnings
	PATH="$(IBVIGIL_LAB)/usr/bin:$$PATH" shellcheck $(SCRIPTS)
	tests/dashboards-schema.sh

fuzz:
	fuzz/run.sh

# A debug build, for its overflow checks, and a copy, so that another build does not disturb it.
soak:
	tests/lab/unpack.sh fabric monitoring
	cargo build --locked --bin ibvigil --example soak --example sa_traffic
	mkdir -p target/soak
	cd target/debug && cp --parents ibvigil examples/soak examples/sa_traffic ../soak
	target/soak/examples/soak

package:
	packaging/build.sh deb rpm

image:
	packaging/build.sh container

manifests:
	packaging/kubernetes/render.sh >packaging/kubernetes/ibvigil.yaml

test-package:
	tests/lab/unpack.sh fabric monitoring vm rpm systemd buildah
	packaging/tools.sh kubernetes
	packaging/build.sh deb rpm container
	cargo test --locked --test packaging
