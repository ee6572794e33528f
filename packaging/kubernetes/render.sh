#!/usr/bin/env bash
# Prints the plain manifests: the chart with its default values.
set -euo pipefail
cd "$(dirname "$0")"

helm=$(../tools.sh kubernetes)/helm
echo '# Rendered from the chart by "make manifests".'
# The oldest Kubernetes that these are meant for.
"$helm" template ibvigil chart --namespace ibvigil --kube-version 1.25.0
