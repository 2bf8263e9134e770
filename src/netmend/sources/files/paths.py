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
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from netmend.errors import NetmendError
from netmend.sources.files.guards import MAX_BYTES, check_bytes
from netmend.sources.files.signatures import SIGNATURE_BYTES, format_by_signature
from netmend.storage import PathLike

Paths = PathLike | Sequence[PathLike]

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
DAMAGE = (OSError, EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
MAX_PASSED_OVER = 100_000
_FORMATS = {"csv": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "pq": "parquet"}
_FORMATS |= {"json": "jsonl", "jsonl": "jsonl", "ndjson": "jsonl", "xlsx": "xlsx", "xlsm": "xlsx"}
_FORMATS |= {name: name for name in ("npy", "npz", "mat", "tns", "xml", "om", "rrd")}
_TAR = r"\.(tar(\.\w+)?|tgz|tbz2?)$"


@dataclass
class RawFile:
    """A file's bytes. Its reader lists in `passed_over` the lines that are not data."""

    name: str
    data: bytes
    passed_over: list[tuple[int, str]] = field(default_factory=list)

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

    def pass_over(self, line: int, text: str) -> None:
        self.passed_over.append((line, " ".join(text[:200].split())[:60]))
        if len(self.passed_over) > MAX_PASSED_OVER:
            line, text = self.passed_over[0]
            raise NetmendError(
                f"{self.name} has more than the limit of {MAX_PASSED_OVER:,} lines that are not "
                f"data, such as line {line}, {text!r}; delete them, or see --format"
            )


def format_of(name: PathLike) -> str | None:
    """The format that a file's name stands for, under any compression suffix."""
    path = PurePath(os.fspath(name).lower())
    path = path.with_suffix("") if path.suffix in COMPRESSORS else path
    return "abilene" if re.fullmatch(r"x\d\d(-\d+)?", path.name) else _FORMATS.get(path.suffix[1:])


def expand(paths: Paths) -> list[Path]:
    """The files that the paths stand for, each once. In a folder, only known formats count."""
    files: list[Path] = []
    for given in _each(paths):
        path = Path(given).expanduser()
        if path.is_dir():
            found = _data_files(path)
        elif path.exists() or str(path) == "-":
            found = [path]
        else:
            found = [Path(file) for file in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not found:
            fault = "it holds no data file" if path.is_dir() else "no such file"
            raise NetmendError(f"cannot read {given}: {fault}")
        files += sorted(found)
    return list(dict.fromkeys(files))


def relative_names(names: Iterable[str], paths: Paths) -> list[str]:
    """Each file's path from the folder or archive that was given, or that holds them all."""
    files = [Path(os.path.abspath(name)) for name in names]  # noqa: PTH100 (links are not followed)
    given = (Path(os.path.abspath(Path(path).expanduser())) for path in _each(paths))  # noqa: PTH100
    folders = {folder for file in files for folder in file.parents}
    root = os.path.commonpath([*(file.parent for file in files), *folders.intersection(given)])
    return [file.relative_to(root).as_posix() for file in files]


def _each(paths: Paths) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _data_files(folder: Path) -> list[Path]:
    """Tools keep notes beside their RRD files, and MRTG keeps pages and graphs beside its logs."""
    files = [f for f in folder.rglob("*") if f.is_file() and not _is_hidden(f.relative_to(folder))]
    return (
        [file for file in files if format_of(file) == "rrd"]
        or [file for file in files if _is_data(PurePath(file.name))]
        or [file for file in files if file.suffix in (".log", ".txt", "") and signature_of(file)]
    )


def signature_of(file: Path) -> str | None:
    """The monitoring tool's format that a file begins like, if it can be read."""
    try:
        with COMPRESSORS.get(file.suffix.lower(), Path).open(file, "rb") as stream:
            return format_by_signature(stream.read(SIGNATURE_BYTES))
    except DAMAGE:
        return None


def open_sources(files: Sequence[Path]) -> Iterator[RawFile]:
    """Each file, or each data file in an archive, decompressed."""
    for file in files:
        try:
            yield from _unpacked(file)
        except NetmendError:
            raise
        # A damaged zip file may also claim a password, an unknown method or a bad name.
        except (*DAMAGE, RuntimeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise NetmendError(f"cannot read {file}: {cause}") from error


def _unpacked(file: Path) -> Iterator[RawFile]:
    stored = file.stat().st_size if file.is_file() else MAX_BYTES
    total = 0
    for name, stream in _members(file):
        if compressor := COMPRESSORS.get(PurePath(name).suffix.lower()):
            stream = compressor.open(stream)
        # A plain file is read in one piece, which spares a copy.
        size = stored if name == str(file) and file.is_file() and not compressor else 0
        check_bytes(name, size, stored)
        parts = []
        while part := stream.read(max(size, 2**20)):
            parts.append(part)
            total += len(part)
            check_bytes(name, total, stored)
        yield RawFile(name, b"".join(parts))


def _members(file: Path) -> Iterator[tuple[str, Any]]:
    if str(file) == "-":
        yield "standard input", sys.stdin.buffer
    elif re.search(_TAR, file.name.lower()):
        with tarfile.open(file, "r|*") as tar:
            for member in tar:
                # Even a member that is passed over has to be unpacked.
                check_bytes(str(file), member.offset + member.size, file.stat().st_size)
                if member.isfile() and _is_data(PurePath(member.name)):
                    yield f"{file}/{member.name}", tar.extractfile(member)
    elif file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            for name in sorted(archive.namelist()):
                if _is_data(PurePath(name)):
                    yield f"{file}/{name}", archive.open(name)
    else:
        with file.open("rb") as stream:
            yield str(file), stream


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "_", "~$")) for part in path.parts)


def _is_data(path: PurePath) -> bool:
    """OpenMetrics is only written."""
    return not _is_hidden(path) and format_of(path) not in (None, "om")
