#!/usr/bin/env bash
# Install into .venv, then lint, check types and layers, and test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev pretrained server
export PATH="$PWD/.venv/bin:$PATH"
ruff check .
ruff format --check .
lint-imports
# While mypy uses one core, another fills numba's cache, so that no two test processes compile the same kernel.
model_directory=$(mktemp -d)
trap 'rm -rf "$model_directory"' EXIT
OMP_NUM_THREADS=1 kge train fairseq_kg/demo/facts.tsv --out "$model_directory" --dim 8 --steps 5 --device cpu >/dev/null &
mypy || { wait; exit 1; }
wait $!
# Most of the time goes to starting commands, so processes help more than threads do.
# The files run in collection order, so that the long integration tests do not come last.
# A GPU does not repeat its sums exactly, so only the tests of devices may see one.
CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 pytest --numprocesses logical --maxprocesses 4 --dist loadfile \
    --no-loadscope-reorder "$@"
if python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    pytest tests/integration/kge/test_devices.py tests/integration/fairseq_kg/test_gpu.py tests/unit/kge/kernels/gpu
fi
