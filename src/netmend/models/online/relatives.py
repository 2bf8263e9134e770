"""Which series belong in one block of ties, so that the cost of a slot stays linear in the series.

A window keeps the latest slots' scores in a byte each. Now and then a search goes through it, a
few series a slot, for each one's closest relatives, and the strongest pairs are put together.
"""

import numpy as np

from netmend.compute.clusters import join_pairs
from netmend.compute.jit import kernel
from netmend.models.online.growth import rearranged

MAX_TIED = 32_000  # Series times value columns.
WINDOW = 256
STEPS = 20  # Of a byte, to one standard deviation.
NEAREST = 4
LARGEST_BLOCK = 320  # Series that one block may hold, if they are all there are.
SPLIT_BLOCK = 64
MISSING_A_BLOCK = 100  # The work on a block grows as the square of its missing series.
ENTRIES = 300_000  # Of all blocks' matrices together.
PAIRS_A_SLOT = 1_000_000
FIRST_SEARCH, SEARCH_EVERY = 32, 2048  # Slots.


class RelativeSearch:
    """`searched` counts the series that the present search has done."""

    def __init__(self) -> None:
        self.scores = np.zeros((0, WINDOW), np.int8)
        self.known = np.zeros((0, WINDOW), bool)
        self.nearest = np.zeros((0, NEAREST), np.int32)
        self.strengths = np.zeros((0, NEAREST), np.float32)
        self.written = 0
        self.next_search = 4
        self.searched = 0
        self.placed = 0  # Series that have a block; the later ones came since.
        self.whole = False  # Whether one block holds them all.

    @property
    def slots(self) -> int:
        return min(self.written, WINDOW)

    def rearrange(self, kept: np.ndarray, series: int) -> None:
        if len(kept) < len(self.scores):
            self.searched, self.placed = np.searchsorted(
                kept, [self.searched, self.placed]
            ).tolist()
            self.strengths *= np.isin(self.nearest, kept)
            self.nearest[:] = np.searchsorted(kept, self.nearest)
        length = series if series <= MAX_TIED else 0
        kept = kept if length and len(self.scores) else kept[:0]
        for name in ("scores", "known", "nearest", "strengths"):
            setattr(self, name, rearranged(getattr(self, name), kept, length))
        if waiting := series - self.placed:
            # New blocks cost what the old ones had learned, so a few newcomers must wait longer.
            self.next_search = min(self.next_search, self.written + 8 * series // waiting)

    def observe(self, scores: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        """Note the last column of `scores`. Returns any new blocks: rows of series, then -1s."""
        if not (series := len(self.scores)):
            return None
        _write(self.scores, self.known, self.written % WINDOW, scores, known)
        self.written += 1
        if self.written < self.next_search:
            return None
        if (size := self._block_size()) >= series:
            unchanged = self.whole and self.placed == series
            self._finish(whole=True)
            return None if unchanged else np.arange(series, dtype=np.int32)[None]
        if self.written < FIRST_SEARCH:
            return None
        self._search(self.searched)
        if self.searched < series:
            return None
        self._finish(whole=False)
        return _packed(_clusters(self.nearest, self.strengths, size), size)

    def covariances(self, blocks: np.ndarray) -> np.ndarray:
        """Of each block over the window, where a missing score is the one that was expected."""
        scores = self.scores[blocks] * (blocks[..., None] >= 0).astype(np.float32) / STEPS
        products = scores @ scores.swapaxes(1, 2)
        # The scores that were expected vary less than the measured ones would have.
        unknown = self.slots - self.known[blocks].sum(axis=2)
        np.einsum("bii->bi", products)[:] += 0.1 * unknown + 0.01
        return products / np.float32(self.slots)

    def _block_size(self) -> int:
        series = len(self.known)
        # A series' first measurement has no score, so the first slots overstate what is missing.
        missing = 1 - np.count_nonzero(self.known) / (series * max(self.slots - 1, 1))
        if series <= LARGEST_BLOCK and series * missing <= MISSING_A_BLOCK:
            return series
        return min(SPLIT_BLOCK, ENTRIES // series)

    def _finish(self, whole: bool) -> None:
        self.searched, self.placed, self.whole = 0, len(self.scores), whole
        self.next_search = self.written + min(2 * self.written, SEARCH_EVERY)

    def _search(self, start: int) -> None:
        """Correlate some series with all, each pair over the slots in which both were measured."""
        self.searched = min(start + PAIRS_A_SLOT // len(self.scores), len(self.scores))
        some, known = slice(start, self.searched), self.known[:, : self.slots].astype(np.float32)
        scores = self.scores[:, : self.slots] * known
        squares = scores * scores
        sums = scores[some] @ scores.T, squares[some] @ known.T, known[some] @ squares.T
        _strongest(*sums, start, self.nearest[some], self.strengths[some])


@kernel
def _write(
    window: np.ndarray, marks: np.ndarray, at: int, scores: np.ndarray, known: np.ndarray
) -> None:
    for n in range(len(scores)):
        window[n, at], marks[n, at] = np.rint(min(max(scores[n, -1] * STEPS, -127), 127)), known[n]


@kernel
def _strongest(
    products: np.ndarray,
    own: np.ndarray,
    others: np.ndarray,
    start: int,
    nearest: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Each row's largest squared correlations, but for that with itself."""
    doubt = np.float32(2 * STEPS**2)  # So that a pair seen twice does not pass for a perfect one.
    for n in range(len(products)):
        squared = products[n] ** 2 / ((own[n] + doubt) * (others[n] + doubt))
        squared[start + n] = 0
        for k in range(NEAREST):
            best = squared.argmax()
            nearest[n, k], strengths[n, k], squared[best] = best, squared[best], 0


def _clusters(nearest: np.ndarray, strengths: np.ndarray, size: int) -> np.ndarray:
    """Each series' cluster: pairs are joined from the strongest down, up to `size` series."""
    order = np.argsort(-strengths, axis=None, kind="stable")[: np.count_nonzero(strengths)]
    return join_pairs(order // NEAREST, nearest.ravel()[order], len(nearest), size)


def _packed(clusters: np.ndarray, size: int) -> np.ndarray:
    """Blocks of whole clusters: the largest one left, then as many of the smallest as fit."""
    order = np.argsort(clusters, kind="stable")
    left = sorted(np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1), key=len)
    blocks, smallest = [], 0
    while smallest < len(left):
        block = left.pop().tolist()
        while smallest < len(left) and len(block) + len(left[smallest]) <= size:
            block += left[smallest].tolist()
            smallest += 1
        blocks.append(block + [-1] * (size - len(block)))
    return np.array(blocks, np.int32)
