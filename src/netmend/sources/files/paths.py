"""Paths, globs, folders, archives and standard input, as named runs of bytes."""

import bz2
import glob
import gzip
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from netmend.errors import NetmendError
from netmend.storage import PathLike

Paths = PathLike | Sequence[PathLike]

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MAX_BYTES = 4 * 2**30
_FORMATS = {"csv": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "pq": "parquet"}
_FORMATS |= {"json": "jsonl", "jsonl": "jsonl", "ndjson": "jsonl", "xlsx": "xlsx", "xlsm": "xlsx"}
_FORMATS |= {name: name for name in ("npy", "npz", "mat", "tns", "xml", "om")}
_DAMAGE = (OSError, EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


class RawFile(NamedTuple):
    name: str
    data: bytes

    def text(self, encoding: str) -> str:
        try:
            return self.data.decode(encoding).removeprefix("\ufeff")
        except LookupError as error:
            raise NetmendError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from error
        except UnicodeError as error:
            raise NetmendError(
                f"{self.name} is not {encoding} text; save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16"
            ) from error

    def utf8(self, encoding: str) -> bytes:
        plain = encoding == "utf-8" and self.data.isascii()
        return self.data if plain else self.text(encoding).encode()


def format_of(name: PathLike) -> str | None:
    """The format that a file's name stands for, under any compression suffix."""
    path = PurePath(os.fspath(name).lower())
    path = path.with_suffix("") if path.suffix in COMPRESSORS else path
    return "abilene" if re.fullmatch(r"x\d\d(-\d+)?", path.name) else _FORMATS.get(path.suffix[1:])


def expand(paths: Paths) -> list[Path]:
    """The files that the paths stand for, each once. In a folder, only known formats count."""
    files: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if path.is_dir():
            inside = (file for file in path.rglob("*") if file.is_file())
            found = [file for file in inside if _is_data(file.relative_to(path))]
        elif path.exists() or str(path) == "-":
            found = [path]
        else:
            found = [Path(file) for file in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not found:
            fault = "it holds no data file" if path.is_dir() else "no such file"
            raise NetmendError(f"cannot read {given}: {fault}")
        files += sorted(found)
    return list(dict.fromkeys(files))


def open_sources(files: Sequence[Path]) -> Iterator[RawFile]:
    """Each file, or each data file in an archive, decompressed."""
    for file in files:
        try:
            yield from _members(file)
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise NetmendError(f"cannot read {file}: {cause}") from error


def _members(file: Path) -> Iterator[RawFile]:
    if str(file) == "-":
        yield _read("standard input", sys.stdin.buffer)
    elif re.search(r"\.(tar(\.\w+)?|tgz|tbz2?)$", file.name.lower()):
        with tarfile.open(file, "r|*") as tar:
            for member in tar:
                if member.isfile() and _is_data(PurePath(member.name)):
                    yield _read(member.name, tar.extractfile(member))
    elif file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            for name in sorted(archive.namelist()):
                if _is_data(PurePath(name)):
                    yield _read(name, archive.open(name))
    else:
        with file.open("rb") as stream:
            yield _read(str(file), stream, file.stat().st_size)


def _is_data(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not hidden and format_of(path) not in (None, "om")  # OpenMetrics is only written.


def _read(name: str, stream: Any, size: int = 0) -> RawFile:
    if compressor := COMPRESSORS.get(PurePath(name).suffix.lower()):
        stream = compressor.open(stream)
    parts: list[bytes] = []
    total = 0
    while max(size, total) <= MAX_BYTES and (part := stream.read(max(size, 2**20))):
        parts.append(part)
        total += len(part)
    if max(size, total) > MAX_BYTES:
        raise NetmendError(
            f"{name} holds more than the limit of {MAX_BYTES // 2**30} GB; "
            "split it, or convert it to Parquet and fill it with --memory"
        )
    return RawFile(name, b"".join(parts))
