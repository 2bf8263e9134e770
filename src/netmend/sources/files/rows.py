"""Tell a table's rows from the lines among them: footers, restart marks, error text, headers."""

import re
from collections.abc import Iterable, Iterator, Sequence

from netmend.errors import NetmendError
from netmend.sources.files.headers import (
    ANNOTATION,
    BLANK,
    DATE,
    EPOCH,
    NUMBER,
    WORDS,
    Header,
    Row,
    cell_at,
    names_of,
    shape_of,
)
from netmend.sources.files.paths import RawFile

_SUMMARY = re.compile(r"(?i)(grand |sub-?)?(total|sum|average|avg|mean|m(in|ax)(imum)?)s?($|[ :])")


class RowSorter:
    """Passes over what is not data, and notes it in `source`. `head` has the first rows.

    A line that has both a time and a measurement is never passed over. `names` are the columns
    of the row last given, since a later header may name others.
    """

    def __init__(self, source: RawFile, header: Header, head: Sequence[Row]) -> None:
        self.source, self.names, self.time = source, header.names, header.time
        rows = [row for row in head[header.above :] if self._fits(row) and self._is_timed(row)]
        self.labels = {cell.strip() for row in rows for cell in row[:100]}

    def data(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        """The rows of data among `rows`, each with its line number."""
        footer: list[tuple[int, Row]] = []
        for line, row in rows:
            fits, timed = self._fits(row), self._is_timed(row)
            if not (fits and timed) or (self.time is None and row[0].strip() == self.names[0]):
                if not "".join(row).strip() or ANNOTATION.match(row[0]):
                    continue
                if self._is_header(row, line):
                    self._pass_over(footer)
                    continue
                if self._is_remark(row, fits, timed):
                    self._pass_over([(line, row)])
                    continue
                if not fits:
                    raise NetmendError(
                        f"line {line} of {self.source.name}: it has {len(row)} fields where the "
                        f"header has {len(self.names)}; correct or delete that line"
                    )
                if not timed and self._has_own_words(row) and not _has(row, DATE):
                    footer.append((line, row))
                    continue
            if footer:  # Data follows, so these were rows with a bad time, to be refused as such.
                yield from footer
                footer.clear()
            yield line, row
        self._pass_over(footer)

    def _pass_over(self, rows: list[tuple[int, Row]]) -> None:
        for line, row in rows:
            self.source.pass_over(line, " ".join(filter(None, row)))
        rows.clear()

    def _fits(self, row: Row) -> bool:
        """Rows may differ from the header by trailing separators."""
        width = len(self.names)
        if len(row) >= width:
            return len(row) == width or not "".join(row[width:]).strip()
        return len(row) == width - 1 > 0 and self.names[-1] == f"column {width}"

    def _is_timed(self, row: Row) -> bool:
        """Loosely: a mistyped time is for the parser of times to refuse."""
        cell = cell_at(row, self.time)
        return self.time is None or cell[:1].isdigit() or shape_of(cell) not in (WORDS, BLANK)

    def _is_header(self, row: Row, line: int) -> bool:
        """Files joined by `cat` have several, and so have InfluxDB's and sadf's output."""
        name = self.names[self.time or 0]
        cells = [cell.strip("# ") for cell in row]
        if name not in cells or len(cells) < 2 or _has(row, DATE, EPOCH):
            return False
        names = names_of(row, f"line {line} of {self.source.name}")
        if name not in names or 2 * len(set(names) & set(self.names)) < min(len(self.names), 4):
            return False
        self.names, self.time = names, None if self.time is None else names.index(name)
        return True

    def _is_remark(self, row: Row, fits: bool, timed: bool) -> bool:
        if timed:
            after_time = row if self.time is None else row[self.time + 1 :]
            return not fits and self._has_own_words(row) and not _has(after_time, NUMBER, EPOCH)
        if row[0].startswith("#") and not (fits and self.time):
            return True
        if not _has(row, NUMBER, EPOCH):
            return not (fits and _has(row, DATE))
        if _has(row, DATE, EPOCH) and not _SUMMARY.match(row[0]):
            return False
        own = self._own_words(row)
        return any(map(_SUMMARY.match, own)) if fits else bool(own)

    def _own_words(self, row: Row) -> list[str]:
        """The cells of text that the rows of data do not have."""
        cells = (cell.strip() for cell in row)
        return [cell for cell in cells if cell not in self.labels and _is_prose(cell)]

    def _has_own_words(self, row: Row) -> bool:
        return bool(self._own_words(row))


def _is_prose(cell: str) -> bool:
    """Words, which a log may put after a time in the same cell."""
    shape = shape_of(cell)
    if shape == WORDS:
        return any(map(str.isalpha, cell))
    return shape != BLANK and bool(re.search(r"\d.*\s[^\W\d]{4}", cell[:200]))


def _has(row: Row, *shapes: str) -> bool:
    return any(shape_of(cell) in shapes for cell in row)
