"""A result written in the format that the file's name asks for."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

from netmend.errors import NetmendError, require
from netmend.slots.dataset import Mended
from netmend.sources.files.paths import COMPRESSORS, format_of, signature_of
from netmend.storage import PathLike, atomic_path

if TYPE_CHECKING:
    import polars as pl

# Writers take (table, file) or (mended, file), and load when they are used.
_TABLES = {
    "csv": "files.delimited:write",
    "tsv": "files.delimited:write_tabs",
    "jsonl": "files.json_lines:write",
    "parquet": "files.parquet:write",
    "xlsx": "files.excel:write",
}
TEXT_FORMATS = ("csv", "tsv", "jsonl")
_WHOLE = {
    "npy": "files.arrays:write_npy",
    "npz": "files.arrays:write_npz",
    "mat": "files.arrays:write_mat",
    "tns": "files.arrays:write_tns",
    "om": "openmetrics:write",
}
_ROWS_AT_ONCE = 20_000_000
_LIBRARIES = {"xlsx": "xlsxwriter", "mat": "scipy.io.matlab"}  # of the extra `files`


def check_target(
    target: PathLike, inputs: Sequence[PathLike] = (), overwrite: bool = False
) -> None:
    """Refuse, before any work is done, a file that cannot be written or is one of the inputs."""
    path = Path(target)
    if path.is_dir() and wants_copies(target, inputs):
        if any(path.iterdir()):
            raise NetmendError(f"{target} is not empty; name a new folder for the mended copies")
    elif path.is_dir() or not path.resolve().parent.is_dir():
        fault = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise NetmendError(f"cannot write {target}: {fault}")
    if not overwrite and path.exists():
        for source in map(Path, inputs):
            if source.exists() and source.samefile(path):
                raise NetmendError(
                    f"{target} is the input; choose another name, or pass --overwrite"
                )


def wants_copies(target: PathLike, inputs: Sequence[PathLike]) -> bool:
    """Whether the inputs are RRD files or dumps, and the target is a folder or an .rrd file."""
    path = Path(target)
    if not inputs or is_stream(target):
        return False
    is_folder = path.is_dir() or not (format_of(target) or path.exists())
    if not (is_folder or format_of(target) == "rrd"):
        return False
    first = Path(inputs[0])
    return first.is_file() and "rrd" in (format_of(first), signature_of(first))


def output_format(target: PathLike) -> str:
    """Refuses a format that cannot be written, so that it can be asked before any work."""
    kind = "csv" if is_stream(target) else format_of(target)
    if kind == "rrd":
        raise NetmendError(f"{target} can only be the mended copy of an .rrd file, made with -o")
    if kind not in _TABLES | _WHOLE:
        endings = ", ".join(f".{name}" for name in _TABLES | _WHOLE)
        raise NetmendError(f"cannot tell a format from the name {target}; end it in {endings}")
    if kind in _LIBRARIES:
        require(_LIBRARIES[kind], "files")
    return str(kind)


def is_stream(target: PathLike) -> bool:
    """Standard output, a pipe or a device: written to, never replaced."""
    path = Path(target)
    return os.fspath(target) in ("-", "/dev/stdout") or path.is_fifo() or path.is_char_device()


def write_mended(mended: Mended, target: PathLike, long: bool = False) -> None:
    """A wide input stays wide and holds the values only, unless `long`."""
    if (kind := output_format(target)) in _WHOLE:
        with open_output(target) as file:
            _writer(_WHOLE[kind])(mended, file)
        return
    from netmend.sources.long import own_layout, to_long, to_long_pieces
    from netmend.sources.wide import WideLayout, to_wide

    dataset = mended.dataset
    if isinstance(own_layout(dataset), WideLayout) and not long:
        write_table(to_wide(mended), target)
    elif kind in TEXT_FORMATS:
        write_pieces(to_long_pieces(mended), target)
    elif kind == "parquet" and len(dataset.keys) * len(dataset.time.labels) > _ROWS_AT_ONCE:
        with open_output(target) as file:
            _writer("files.parquet:write_in_pieces")(mended, file, Path(target).parent)
    else:
        write_table(to_long(mended), target)


def write_pieces(pieces: Iterator["pl.DataFrame"], target: PathLike) -> None:
    """One table in one of the `TEXT_FORMATS`."""
    kind = output_format(target)
    with open_output(target) as file:
        for number, piece in enumerate(pieces):
            later = {"header": False} if number and kind != "jsonl" else {}
            _writer(_TABLES[kind])(piece, file, **later)


def write_table(table: "pl.DataFrame", target: PathLike) -> None:
    if (kind := output_format(target)) not in _TABLES:
        raise NetmendError(f"{target} cannot hold a table; end its name in .csv or .parquet")
    with open_output(target) as file:
        _writer(_TABLES[kind])(table, file)


@contextmanager
def open_output(target: PathLike) -> Iterator[IO[bytes]]:
    """A binary file, compressed as its name says, that appears whole or not at all."""
    if os.fspath(target) in ("-", "/dev/stdout"):
        with _spooled(sys.stdout.buffer) as file:
            yield file
    elif is_stream(target):
        with Path(target).open("wb") as stream, _spooled(stream) as file:
            yield file
    else:
        compressor = COMPRESSORS.get(Path(target).suffix.lower())
        with (
            atomic_path(target) as scratch,
            (compressor.open if compressor else open)(scratch, "wb") as file,
        ):
            yield file


@contextmanager
def _spooled(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Python does the writing, since Polars reports a closed pipe as just any OSError."""
    with io.BytesIO() as spool:
        yield spool
        try:
            stream.write(spool.getvalue())
            stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            # Python would try the rest again, and complain again, when it closes the stream.
            with Path(os.devnull).open("wb") as nothing:
                os.dup2(nothing.fileno(), stream.fileno())
            raise NetmendError(f"cannot write the output: {error.strerror}") from error


def _writer(name: str) -> Callable[..., None]:
    module, function = name.split(":")
    return getattr(import_module(f"netmend.sinks.{module}"), function)
