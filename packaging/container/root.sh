#!/usr/bin/env bash
# usage: root.sh BINARY ROOT
# Gathers the image's files. The C libraries are this host's, which get security updates; the old
# ones that the binary was linked against do not.
set -euo pipefail
umask 022

install -D "$1" "$2/usr/bin/ibvigil"
install -D -m 644 -t "$2/usr/share/doc/ibvigil" "$(dirname "$0")/../../LICENSE"
libc=$(ldd "$1" | awk '$1 == "libc.so.6" { print $3 }')
# Before glibc 2.34, host names are resolved by libraries that are loaded on demand.
shopt -s nullglob
resolvers=("${libc%/*}"/lib{nss_dns,nss_files,resolv}.so.[2])
for library in $(ldd "$1" | grep -o '/[^ ]*') "${resolvers[@]}"; do
    install -D "$library" "$2$library"
done
