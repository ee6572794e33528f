#!/usr/bin/env bash
# Puts conda-forge's programs into the build directory, and prints the directory that holds them.
set -euo pipefail

case ${1:-} in
# A compiler that links against glibc 2.17, whatever the host has.
compiler) packages=(gcc_impl_linux-64 sysroot_linux-64=2.17) ;;
kubernetes) packages=(kubernetes-helm kubernetes-server kubernetes-client etcd) ;;
*)
    echo "usage: $0 {compiler|kubernetes}" >&2
    exit 2
    ;;
esac

tools=$(cd "$(dirname "$0")/.." && pwd)/target/tools
prefix=$tools/$1
if [[ ! -f $prefix/packages || $(<"$prefix/packages") != "${packages[*]}" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "$0: micromamba is not on PATH; it is needed to fetch ${packages[*]}" >&2
        exit 1
    fi
    echo "Fetching ${packages[*]} into $prefix" >&2
    rm -rf "$prefix"
    # With a home of its own, micromamba lists the environment nowhere else.
    mkdir -p "$tools/home"
    HOME=$tools/home micromamba create --yes --quiet --root-prefix "$tools/mamba" \
        --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
    # This file makes every binary look for its libraries in the compiler's directory.
    find "$prefix" -path '*/lib/gcc/*' -name specs -exec sed -i 's|-rpath [^ }]*||g' {} +
    echo "${packages[*]}" >"$prefix/packages"
fi
echo "$prefix/bin"
