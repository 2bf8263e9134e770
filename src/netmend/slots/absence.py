"""Whether a row that is not there means no traffic, or no measurement."""

import numpy as np


def gaps_follow_tiny_values(values: np.ndarray) -> bool:
    """Whether the values just before gaps are far smaller than the rest, with no zero anywhere.

    An exporter that leaves out its zeros gives this picture; one that fails does not.
    """
    values = values[:: values.size // 1_000_000 + 1]
    missing = np.isnan(values)
    before_gaps = values[:, :-1][~missing[:, :-1] & missing[:, 1:]]
    measured = values[~missing]
    if len(before_gaps) < 20 or measured.min() <= 0:
        return False
    return bool(np.median(before_gaps) < 0.2 * np.median(measured))


def zeros_left_out(name: str) -> str:
    return (
        f"{name}: gaps gather among tiny values and no value is zero, so an absent row may mean "
        "no traffic; if it does, pass --absent zero"
    )
