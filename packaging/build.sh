#!/usr/bin/env bash
# Builds the named kinds of package into target/package.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || {
    echo "usage: $0 {deb|rpm|container}..." >&2
    exit 2
}
needed=(cargo gzip)
[[ " $* " != *" deb "* ]] || needed+=(dpkg-deb)
for program in "${needed[@]}"; do
    command -v "$program" >/dev/null || {
        echo "$0: $program is not on PATH" >&2
        exit 1
    }
done

out=target/package
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
binary=$(packaging/binary.sh)
rm -rf $out/root
packaging/stage.sh "$binary" $out/root
for kind; do
    "packaging/$kind/build.sh" $out/root "$version" $out
done
ls -sh $out/ibvigil*
