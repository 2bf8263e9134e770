"""A logarithm that LLVM can vectorise. The C library's took two fifths of a Poisson sweep."""

import numpy as np

from netmend.compute.jit import inlined

ROOT_OF_HALF = np.sqrt(0.5).view(np.int64)
FRACTION_BITS = 52
LOG_OF_TWO = np.log(2.0)


@inlined
def log(number: float) -> float:
    """The natural logarithm of a positive, finite and normal float64, to 11 digits."""
    bits = np.float64(number).view(np.int64)
    # number = 2^exponent · fraction, with the fraction between √½ and √2.
    exponent = (bits - ROOT_OF_HALF) >> FRACTION_BITS
    fraction = np.int64(bits - (exponent << FRACTION_BITS)).view(np.float64)
    s = (fraction - 1) / (fraction + 1)
    z = s * s
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11 + z * (1 / 13))))))
    return np.int32(exponent) * LOG_OF_TWO + 2 * s * series
