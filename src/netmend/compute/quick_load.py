"""Loading cached kernels without importing Numba's compiler: the only use of its private calls.

Numba's own loader first imports the whole compiler, and SciPy. Machine code needs neither.
Wherever the private calls differ from those expected here, Numba's own loader does the work.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any


def load_quickly(compiled: Any) -> None:
    """Put the shortcut in front of a kernel's disk cache."""
    with suppress(AttributeError):
        cache = compiled._cache
        cache.load_overload = partial(_load, cache, cache.load_overload)


def _load(cache: Any, usual: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        from numba.core.runtime import rtsys

        signature, context = arguments
        rtsys.initialize(context)
        return cache._load_overload(signature, context, **keywords)
    except Exception:  # If the fault is the cache's own, the usual loader meets it again.
        return usual(*arguments, **keywords)
