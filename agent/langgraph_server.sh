#!/usr/bin/env bash
# Serves the agent with the LangGraph dev server, on loopback. See --help.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-$here/../.venv/bin/python}
command -v "$python" >/dev/null || python=python3
exec "$python" "$here/serve.py" "$@"
