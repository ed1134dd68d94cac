"""The exponential of a vector."""

from foldwise_engine.jit import subroutine
from foldwise_engine.simd import Vector, add_to_exponent, fma, maximum

_ROUNDER = 1.5 * 2.0**52  # Adding this leaves the nearest integer in the low bits.
_SMALLEST_EXPONENT = -900.0  # Keeps products clear of subnormal numbers, which are slow.


@subroutine
def exp2(x: Vector) -> Vector:
    """2**x for x <= 0, to about one unit in the last place. NumPy's would cost a memory pass."""
    x = maximum(_SMALLEST_EXPONENT, x)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    # A Chebyshev fit of (2**f - 1) / f on [-1/2, 1/2].
    p = fma(4.4549605981865186e-10, f, 7.072585949269223e-09)
    p = fma(
        fma(fma(p, f, 1.0178062445845774e-07), f, 1.321544258792169e-06), f, 1.525273382983612e-05
    )
    p = fma(
        fma(fma(p, f, 1.540353044173605e-04), f, 1.3333558146416936e-03), f, 9.618129107606888e-03
    )
    p = fma(fma(fma(p, f, 0.0555041086648216), f, 0.24022650695910097), f, 0.6931471805599453)
    return add_to_exponent(fma(p, f, 1.0), rounded)
