import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import sys

import numpy as np

from kge.kernels.cpu.jit import row_kernel, specialize_kernel


@row_kernel
def double(value):
    return 2 * value


@row_kernel
def negate(value):
    return -value


def build_kernel(function):
    @specialize_kernel(function.__name__)
    def apply_function(values):
        values[0] = function(values[0])

    return apply_function


for name in sys.argv[1:]:
    kernel, values = build_kernel(globals()[name]), np.array([3])
    kernel(values)
    print(values[0], len(kernel.stats.cache_hits))
print("scipy.linalg" in sys.modules)
"""


def test_variants_from_separate_processes_load_together_without_the_compiler(tmp_path):
    (tmp_path / "variants.py").write_text(SCRIPT)

    def run_variants(*names):
        code = f"import sys; sys.path.append({str(tmp_path)!r}); import variants"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-c", code, *names], env=environment, text=True
        ).split()

    assert run_variants("double") == ["6", "0", "True"]
    assert run_variants("negate") == ["-3", "0", "True"]
    assert run_variants("double", "negate") == ["6", "1", "-3", "1", "False"]
