#!/usr/bin/env bash
# Builds the release binary against an old glibc, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $(uname -sm) != "Linux x86_64" ]]; then
    echo "$0: packages are built on and for Linux on x86-64; elsewhere use cargo install" >&2
    exit 1
fi

gcc=$(packaging/tools.sh compiler)/x86_64-conda-linux-gnu-gcc
target=x86_64-unknown-linux-gnu
# Naming the target keeps this build apart from a plain `cargo build --release`.
export CC_x86_64_unknown_linux_gnu=$gcc
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$gcc
cargo build --locked --release --target $target --target-dir target
echo "$PWD/target/$target/release/ibvigil"
