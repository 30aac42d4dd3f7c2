"""A file's text, whatever its encoding and line ends."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recalld_server.cli.readers.problems import FileError, Place

_CHUNK_CHARS = 1 << 18
# No decoder gives a lone surrogate, so one can mark the bytes that it refused.
_UNDECODED = "\udfff"
_MARK_UNDECODED = "recalld-mark-undecoded"
codecs.register_error(_MARK_UNDECODED, lambda error: (_UNDECODED, getattr(error, "end", 0)))

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOT_TEXT = {
    b"PK\x03\x04": "this is a ZIP archive or a workbook: unpack it, or save the sheet as CSV",
    b"\x1f\x8b": "this is compressed with gzip: unpack it first",
    b"\xd0\xcf\x11\xe0": "this is a workbook: save the sheet as CSV",
}


@dataclass(frozen=True)
class TextFile:
    """Can be read any number of times."""

    path: Path
    # As the person named it.
    name: str
    # For a file without a byte-order mark.
    encoding: str = ""

    def place(self, line: int) -> Place:
        return Place(self.name, line)

    def chunks(self) -> Iterator[str]:
        """The text, with every line end as a newline."""
        encoding, line = self._find_encoding(), 1
        with self.path.open(encoding=encoding, errors=_MARK_UNDECODED) as file:
            while chunk := file.read(_CHUNK_CHARS):
                if (bad := chunk.find(_UNDECODED)) >= 0:
                    raise FileError(
                        self.place(line + chunk.count("\n", 0, bad)),
                        f"this is not {encoding.removesuffix('-sig').upper()} text: name its"
                        " encoding, such as --encoding cp1252 for Excel in Western Europe",
                    )
                line += chunk.count("\n")
                yield chunk

    def lines(self) -> Iterator[str]:
        rest = ""
        for chunk in self.chunks():
            *whole, rest = (rest + chunk).split("\n")
            # Files that were joined have a byte-order mark at each seam.
            yield from (line.lstrip("\ufeff") + "\n" for line in whole)
        if rest := rest.lstrip("\ufeff").removesuffix("\x1a"):
            yield rest

    def _find_encoding(self) -> str:
        with self.path.open("rb") as file:
            start = file.read(256)
        for signature, cause in _NOT_TEXT.items():
            if start.startswith(signature):
                raise FileError(self.place(1), cause)
        for mark, encoding in _MARKS.items():
            if start.startswith(mark):
                return encoding
        even, odd = start[::2].count(0), start[1::2].count(0)
        guess = "utf-8"
        if abs(even - odd) > len(start) // 8:
            guess = "utf-16-be" if even > odd else "utf-16-le"
        # These two codecs refuse text without a mark.
        unmarked = {"utf-16": guess if guess != "utf-8" else "utf-16-le", "utf-32": "utf-32-le"}
        named = self.encoding and codecs.lookup(self.encoding).name
        return unmarked.get(named, named) or guess
