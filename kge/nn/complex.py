"""Arithmetic on complex rows, stored as (real parts, imaginary parts)."""

import numpy as np

from kge import nn
from kge.utils.arrays import Array, get_namespace, split_last_axis

COMPLEX = ("real", "imaginary")


def compute_conjugate(a: Array) -> Array:
    re, im = split_last_axis(a, 2)
    return get_namespace(a).concat([re, -im], -1)


def multiply_complex(a: Array, b: Array) -> Array:
    if not isinstance(a, np.ndarray):
        return nn.ComplexProduct.apply(a, b)
    (a_re, a_im), (b_re, b_im) = split_last_axis(a, 2), split_last_axis(b, 2)
    return np.concat([a_re * b_re - a_im * b_im, a_im * b_re + a_re * b_im], -1)
