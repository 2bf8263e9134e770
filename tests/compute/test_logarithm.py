import math

import numba
from hypothesis import example, given
from hypothesis import strategies as st

from netmend.compute.logarithm import log

compiled = numba.njit(lambda number: log(number))


@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
@example(1.0)
@example(math.sqrt(2))
def test_the_logarithm_has_eleven_digits(number):
    assert math.isclose(compiled(number), math.log(number), rel_tol=1e-11)
