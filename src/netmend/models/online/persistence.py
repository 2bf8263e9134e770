"""Each series' own correction to the blend, by least squares on its past residuals.

The gate serves all series at once. Here a series whose jumps persist is pulled to its last value,
even where the other series' jumps do not.
"""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online import memory as mem

# Decaying sums of the distance to the last value: squared, and times the residual.
SQUARES, PRODUCTS = range(mem.PERSISTENCE, mem.COLUMNS)
DECAY = 0.998
UNTIED = 0.8  # The spread from which ties count for nothing here.
DOUBT = 10.0  # Usual residuals' worth of evidence that no correction is needed.


@kernel
def add_persistence(
    memory: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    spreads: np.ndarray,
    now: int,
    estimates: np.ndarray,
) -> None:
    """Correct `estimates`, one for each row of `memory`; then learn from the measured `rows`."""
    n = 0
    for row in range(len(memory)):
        blended = estimates[row]
        apart = memory[row, mem.OFFSETS + mem.LAST] - blended if memory[row, mem.COUNT] else 0.0
        # The more its ties tell, the less its last value does.
        apart *= min(spreads[row] / UNTIED, 1.0) ** 4
        evidence = memory[row, SQUARES] + DOUBT * memory[row, mem.USUAL_ERROR] ** 2 + mem.TINY
        share = memory[row, PRODUCTS] / evidence
        # The share was learned at the usual gap, and says little of longer ones.
        fresh = min(2 * memory[row, mem.USUAL_GAP] / max(now - memory[row, mem.SEEN_AT], 1.0), 1.0)
        estimates[row] += fresh * min(max(share, 0.0), 1.0) * apart
        if n < len(rows) and rows[n] == row:
            product = apart * (values[n] - blended)
            memory[row, SQUARES] = DECAY * memory[row, SQUARES] + apart**2
            memory[row, PRODUCTS] = DECAY * memory[row, PRODUCTS] + product
            n += 1
