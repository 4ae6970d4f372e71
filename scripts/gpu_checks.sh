#!/usr/bin/env bash
# Run every GPU test, then time training steps beside PyKEEN's.
# Usage: gpu_checks.sh [GRAPH]     GRAPH is a benchmark name or a path; the default is FB15k-237.
# It installs into .venv, unless PYTHON names an interpreter that already has the dependencies.
set -euo pipefail
graph=${1:-FB15k-237}
if [ -e "$graph" ]; then graph=$(realpath "$graph"); fi
cd "$(dirname "$0")/.."

if [ -z "${PYTHON:-}" ]; then
  scripts/setup.sh dev pretrained benchmarks
  PYTHON=$PWD/.venv/bin/python
fi
"$PYTHON" -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "error: no GPU is available")'

# A failure is reported at the end, so that one call gives every result.
status=0
test_files=$(grep -rlE --include='test_*.py' 'requires_gpu|\bCUDA\b' tests)
# shellcheck disable=SC2086
OMP_NUM_THREADS=1 "$PYTHON" -m pytest --numprocesses logical --maxprocesses 12 --maxschedchunk 1 \
  -k 'cuda or test_gpu.py' $test_files || status=1
"$PYTHON" benchmarks/gpu_speed.py "$graph" || status=1
exit $status
