#!/usr/bin/env bash
# Runs a command with Java, Pyserini and every host library at hand. By default: the Lucene example.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

[ $# -gt 0 ] || set -- python "$checkout/examples/integrations/on_lucene.py"
exec "$@"
