#!/usr/bin/env bash
# Runs tests/engines, which include the examples, against the real engines.
set -euo pipefail
cd "$(dirname "$0")/.."
exec bash integrations/opensearch.sh pytest -q tests/engines "$@"
