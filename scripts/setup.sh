#!/usr/bin/env bash
# Install this checkout into .venv, with the versions in uv.lock. It needs Python 3.15 and no compiler.
# Usage: setup.sh [EXTRA...]
set -euo pipefail
cd "$(dirname "$0")/.."

is_supported_python() { "$1" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 15))' 2>/dev/null; }

if ! is_supported_python .venv/bin/python; then
  interpreter=
  for candidate in ${PYTHON:-python3.15 python3 python}; do
    if is_supported_python "$candidate"; then interpreter=$candidate; break; fi
  done
  [ -n "$interpreter" ] || { echo "error: Python 3.15 was not found; set PYTHON to its path" >&2; exit 1; }
  if [ -e .venv ]; then
    backup=.venv.old-$(date +%Y%m%d-%H%M%S)
    echo "Moving .venv, which does not use Python 3.15, to $backup" >&2
    mv .venv "$backup"
  fi
  "$interpreter" -m venv .venv
fi
if [ ! -x .venv/bin/uv ]; then
  .venv/bin/python -m ensurepip >/dev/null # an environment that uv created has no pip
  .venv/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.14"
fi
export UV_PROJECT_ENVIRONMENT=$PWD/.venv VIRTUAL_ENV=$PWD/.venv

# A regular install, as users get: fairseq cannot find an editable one by name.
sync_options=(--frozen --inexact --no-editable --compile-bytecode --reinstall-package fairseq-kg --quiet)
for extra in "$@"; do sync_options+=(--extra "$extra"); done

# On Linux, PyPI's torch adds 5 GB of CUDA libraries. Without a GPU, use the CPU build of the same version.
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
  torch_version=$(sed -n '/^name = "torch"$/{n;s/version = "\(.*\)"/\1/p}' uv.lock)
  if [ -d .venv/lib/python3.15/site-packages/torch-"$torch_version".dist-info ]; then
    : # An earlier run installed the default build.
  elif .venv/bin/uv pip install --quiet --no-deps --compile-bytecode "torch==$torch_version+cpu" \
    --default-index "${TORCH_CPU_INDEX:-https://download.pytorch.org/whl/cpu}" 2>/dev/null; then
    for package in $(sed -nE 's/^name = "(torch|triton|nvidia-.*|cuda-.*)"$/\1/p' uv.lock); do
      sync_options+=(--no-install-package "$package")
    done
  else
    echo "The CPU build of torch could not be downloaded; installing the default build" >&2
  fi
fi

echo "Installing fairseq-kg into .venv" >&2
.venv/bin/uv sync "${sync_options[@]}"
