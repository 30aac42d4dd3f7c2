"""CSV as spreadsheets save it: any usual delimiter, and maybe a title above the header."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from recalld_server.cli.readers.names import MEMORY_FIELDS, find_key, folded, memory_keys
from recalld_server.cli.readers.problems import FileError, Place, at
from recalld_server.cli.readers.text import TextFile

_DELIMITERS = ",;\t|"
# Under a header of one column, a comma is only text.
_NO_DELIMITER = "\x1f"
_HEADER_WITHIN_LINES = 50
_TITLE_LINES = 3
_MAX_CELL_CHARS = 1 << 24
_FENCE = "```"
_TOTALS = ("total", "totals", "grandtotal")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]

    @property
    def words(self) -> set[str]:
        return {folded(name) for name in self.names if name}


def read_rows(
    file: TextFile, columns: Mapping[str, str], left_out: Counter[str]
) -> Iterator[tuple[Place, dict[str, str]]]:
    """Each row's cells without the space around them, by the header's names in snake case."""
    csv.field_size_limit(_MAX_CELL_CHARS)
    header = _find_header(file, columns)
    lines = file.lines()
    for line in islice(lines, header.line - 1):
        left_out["lines above a header"] += bool(line.strip(_DELIMITERS + ' "\n'))
    next(lines)
    reader = _Rows(lines, header.delimiter)
    while True:
        place = file.place(header.line + reader.lines_read + 1)
        with at(place):
            if (cells := reader.next()) is None:
                return
            if list(map(folded, cells)) == list(map(folded, header.names)):
                left_out["repeats of the header"] += 1
                continue
            if not any(cells) or cells == [_FENCE]:
                continue
            row = _named(cells, header)
        yield place, row


class _Rows:
    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self.lines_read = 0
        self._lines = lines
        self._dialect = type("Dialect", (csv.excel,), {"delimiter": delimiter})
        self._taken: list[str] = []
        self._reader = csv.reader(self._counted(), self._dialect, skipinitialspace=True)

    def next(self) -> list[str] | None:
        self._taken.clear()
        try:
            cells = next(self._reader, None)
        except csv.Error as error:
            raise ValueError(f"not CSV ({error})") from None
        if cells is not None and self._taken[0].count('"'):
            self._check_quotes()
        return None if cells is None else [cell.strip() for cell in cells]

    def _counted(self) -> Iterator[str]:
        for line in self._lines:
            self.lines_read += 1
            self._taken.append(line)
            yield line

    def _check_quotes(self) -> None:
        """A stray quote would swallow rows. Strict reading finds it, but allows no padding."""
        unpadded = (line.replace(" ", "").replace("\t\n", "\n") for line in self._taken)
        try:
            next(csv.reader(unpadded, self._dialect, strict=True))
        except csv.Error:
            raise ValueError(
                "a quoted cell isn't closed where it ends: put the whole cell in quotes, and write"
                ' each quote inside it as ""'
            ) from None


def _named(cells: list[str], header: _Header) -> dict[str, str]:
    names = header.names
    width = max(number for number, name in enumerate(names, 1) if name)
    if any(cells[len(names) :]) or len(cells) < width:
        raise ValueError(
            f"the row has {len(cells)} cell(s), and the header on line {header.line} has {width}:"
            f" give every row all its cells, and quote text that holds {header.delimiter!r}"
        )
    if folded(cells[0]) in _TOTALS and not any(char.isalpha() for char in "".join(cells[1:])):
        raise ValueError("this looks like a row of totals: delete it")
    pairs = enumerate(zip(names, cells, strict=False), 1)
    return {_key(name or f"column {n}"): cell for n, (name, cell) in pairs if name or cell}


def _key(name: str) -> str:
    return "_".join(name.lower().split())


def _find_header(file: TextFile, columns: Mapping[str, str]) -> _Header:
    """The first line that names a content column, unless that is a title over a better one."""
    wanted = [columns["content"]] if "content" in columns else MEMORY_FIELDS["content"]
    known = {folded(n) for names in (*MEMORY_FIELDS.values(), columns.values()) for n in names}
    best, to_beat = None, 0
    for number, line in enumerate(islice(file.lines(), _HEADER_WITHIN_LINES), 1):
        if best and len(best.words) > 1 and number > best.line + _TITLE_LINES:
            break
        splits = [_split(number, line, delimiter) for delimiter in _DELIMITERS]
        header = max(splits, key=lambda s: (len(s.words & known), len(s.words), len(s.names)))
        fields, alone = len(header.words & known), len(header.words) == 1
        if not header.words.isdisjoint(map(folded, wanted)) and fields > to_beat:
            if not alone:
                # "Team export,Memory" names one field, and may yet prove to be a title.
                best, to_beat = header, fields
                if fields > 1:
                    break
            best = best or header
        elif not alone:
            # Under a header that lacks the column, a cell that says "note" is only data.
            to_beat = max(to_beat, fields)
        if best and all(best.names):
            # Under a header of one column, so is "Call back, note".
            to_beat = max(to_beat, 1)
    if best is None:
        raise FileError(
            file.place(1),
            f"found no header with a column named {' or '.join(wanted)}: add one, or name the"
            " column that holds the memories with --column content=NAME",
        )
    with at(file.place(best.line)):
        _check_names([name for name in best.names if name], columns)
    return best


def _split(number: int, line: str, delimiter: str) -> _Header:
    cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
    return _Header(
        number, delimiter if len(cells) > 1 else _NO_DELIMITER, [c.strip() for c in cells]
    )


def _check_names(names: list[str], columns: Mapping[str, str]) -> None:
    for name in names:
        find_key(names, name)
    keys = memory_keys(names, columns)
    for field, name in columns.items():
        if name and field not in keys:
            raise ValueError(f"--column {field}={name}: the header has only {', '.join(names)}")
    if "content" not in columns and find_key(names, "role") and not find_key(names, "memory"):
        raise ValueError(
            "a column named role suggests a chat, and chats are read from JSON only: to import the"
            f" rows as memories, add --column content={keys['content']}"
        )
