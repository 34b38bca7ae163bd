#!/usr/bin/env bash
# As run.sh, with a fresh OpenSearch at $OPENSEARCH_URL for as long as the command runs.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

install_program opensearch=3.5.0
install=$engines/opensearch-3.5.0
home=$install/libexec/opensearch
mkdir -p "$home/plugins" "$home/extensions"

state=$(mktemp -d "$engines/server.XXXXXX")
stop() {
  if [ -n "${server:-}" ]; then
    # Its data is thrown away, so there is nothing to shut down gently.
    kill -KILL "$server" 2>/dev/null || true
    wait "$server" 2>/dev/null || true
  fi
  rm -rf "$state"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

mkdir "$state"/{config,data,logs,tmp}
cp "$home/config/log4j2.properties" "$state/config"
# The stock options log garbage collection inside the installation.
grep -v 'logs/gc.log' "$home/config/jvm.options" >"$state/config/jvm.options"
cat >"$state/config/opensearch.yml" <<END
discovery.type: single-node
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
path.data: $state/data
path.logs: $state/logs
cluster.routing.allocation.disk.threshold_enabled: false
END

launch=(env OPENSEARCH_JAVA_HOME="$install/lib/jvm" OPENSEARCH_JAVA_OPTS="-Xms1g -Xmx1g"
  OPENSEARCH_PATH_CONF="$state/config" OPENSEARCH_TMPDIR="$state/tmp" "$home/bin/opensearch")
if [ "$(id -u)" = 0 ]; then
  chown -R nobody "$state"
  launch=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "${launch[@]}")
fi
(cd "$state" && exec "${launch[@]}") >"$state/output" 2>&1 &
server=$!

until grep -qs '\] started$' "$state/output"; do
  if ! kill -0 "$server" 2>/dev/null || [ $((waited = ${waited:-0} + 1)) -gt 300 ]; then
    tail -n 30 "$state/output" >&2
    echo "OpenSearch did not start. If it cannot read $engines, set COLDRANK_ENGINES." >&2
    exit 1
  fi
  sleep 1
done
OPENSEARCH_URL=http://$(head -n 1 "$state/logs/http.ports")
export OPENSEARCH_URL

[ $# -gt 0 ] || set -- python "$checkout/examples/integrations/on_opensearch.py"
"$@"
