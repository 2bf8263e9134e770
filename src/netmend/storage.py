"""Files that appear whole or not at all, and the versioned archive of models and checkpoints."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from netmend.errors import NetmendError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the target's name; what is written there replaces the target."""
    with _replacing(target) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())


@contextmanager
def atomic_folder(target: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, which becomes the target. That must be new or empty."""
    with _replacing(target) as scratch:
        scratch.mkdir()
        yield scratch


@contextmanager
def _replacing(target: PathLike) -> Iterator[Path]:
    path = Path(target).resolve()
    try:
        with TemporaryDirectory(prefix=".netmend-", dir=path.parent) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            if path.exists():
                scratch.chmod(path.stat().st_mode)
            scratch.replace(path)
    except OSError as error:
        raise NetmendError(f"cannot write {target}: {error.strerror or error}") from error


def save_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write an .npz of plain arrays and one JSON header."""
    text = json.dumps({"kind": kind, "version": version, **header})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read what `save_archive` wrote, refusing other kinds and versions past `version`."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name: archive[name] for name in archive.files}
        header = json.loads(arrays.pop("header").tobytes())
        found_kind, found_version = header["kind"], int(header["version"])
    except OSError as error:
        raise NetmendError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # NumPy and zipfile fail in many ways on a damaged file.
        raise NetmendError(f"{path} is damaged or is not a netmend {kind}: {error}") from error
    if found_kind != kind:
        raise NetmendError(f"{path} holds a netmend {found_kind}, not a {kind}")
    if found_version > version:
        raise NetmendError(f"{path} has {kind} format {found_version}; upgrade netmend to open it")
    return header, arrays
