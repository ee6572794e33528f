#!/bin/sh
set -e

# dpkg says "remove" and rpm says that 0 versions will be left. The rest are upgrades.
case $1 in
remove | 0)
    if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
        systemctl disable --now ibvigil.service || true
    fi
    ;;
esac
