"""One process at a time for a checkpoint."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from netmend.errors import NetmendError


@contextmanager
def sole_user(checkpoint: str | None) -> Iterator[None]:
    """The system lets go of the lock when the process ends, however that is."""
    if checkpoint is None:
        yield
        return
    target = Path(checkpoint).resolve()
    path = target.with_name(f".{target.name}.lock")
    try:
        descriptor = _locked(path)
    except (BlockingIOError, FileExistsError, FileNotFoundError) as error:
        raise NetmendError(
            f"{checkpoint} is in use by another netmend; wait for it, or name another --checkpoint"
        ) from error
    except OSError as error:
        raise NetmendError(f"cannot write beside {checkpoint}: {error.strerror}") from error
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _locked(path: Path) -> int:
    if sys.platform == "win32":
        return os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
    import fcntl

    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Its last holder may have removed the file meanwhile.
        if not os.path.samestat(os.fstat(descriptor), path.stat()):
            raise FileExistsError
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
