"""The wait policy of OpenMP threads."""

import os


def get_openmp_environment() -> dict[str, str]:
    """Return the variables to set before torch is imported, unless the user has set a wait policy.

    By default an idle thread spins for milliseconds, occupying a core that a preempted thread needs.
    """
    return {} if {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys() else {"GOMP_SPINCOUNT": "1000"}
