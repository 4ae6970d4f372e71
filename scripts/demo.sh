#!/usr/bin/env bash
# Install into .venv and run the demo. Arguments go to `fairseq-kg demo`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh" pretrained server
exec "$root/.venv/bin/fairseq-kg" demo "$@"
