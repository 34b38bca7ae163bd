# Sourced by the scripts beside it: installs what is missing, and puts it on the PATH.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ "$(id -u)" = 0 ]; then
  # OpenSearch refuses root, and the user that it runs as cannot read root's home.
  engines=${COLDRANK_ENGINES:-/var/cache/coldrank-engines}
else
  engines=${COLDRANK_ENGINES:-${XDG_CACHE_HOME:-$HOME/.cache}/coldrank-engines}
fi
umask 022
mkdir -p "$engines"
engines=$(cd "$engines" && pwd)

# Installs NAME=VERSION from conda-forge as $engines/NAME-VERSION.
install_program() {
  local folder=$engines/${1/=/-}
  [ -e "$folder/installed" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $1: put it on the PATH and run this again." >&2
    echo "See https://mamba.readthedocs.io for how to get it." >&2
    exit 1
  fi
  echo "Installing $1 in $folder" >&2
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$1" >&2
  touch "$folder/installed"
}

install_python_packages() {
  local python=${PYTHON:-python3} venv=$engines/venv wanted
  wanted=$(
    cat "$checkout/integrations/requirements.txt"
    "$python" -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' <"$checkout/pyproject.toml"
  )
  [ -e "$venv/installed" ] && [ "$(cat "$venv/installed")" = "$wanted" ] && return
  echo "Installing the Python packages in $venv" >&2
  "$python" -m venv "$venv"
  echo "$wanted" >"$venv/wanted"
  "$venv/bin/pip" install --quiet --no-compile --no-warn-conflicts --requirement "$venv/wanted"
  "$venv/bin/pip" install --quiet --no-compile --no-deps pyserini==1.6.0
  mv "$venv/wanted" "$venv/installed"
}

install_program openjdk=21
install_python_packages

export PATH=$engines/venv/bin:$PATH PYTHONPATH=$checkout JAVA_HOME=$engines/openjdk-21/lib/jvm
# Nothing was compiled on installation, so Python must be free to cache what it imports.
unset PYTHONDONTWRITEBYTECODE
export HAYSTACK_TELEMETRY_ENABLED=False
# Pyserini makes an OpenAI client on import, which needs some text here. It is never called.
export OPENAI_API_KEY=unused
