"""Files, archives and standard input as streams of bytes, and those as blocks of whole UTF-8 lines."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from streams.reading import limits
from streams.reading.files import STANDARD_INPUT, is_data_file, missing, natural_key
from tracker.errors import InputError

BLOCK_BYTES = 8 * limits.MEGABYTE  # large enough for polars' threads; at most the longest line
HEAD_BYTES = 4096
MAX_NESTING = 3  # a .csv.gz in a .zip is two deep
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A few names are too little to tell code pages apart (José would become Josй). So lone accents are
# read as Western, and whole words in another script need --encoding.
WESTERN = ("cp1252",)
OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949")
SAMPLE_BYTES = 200_000

_PACKINGS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Blob:
    """A file's bytes under its name. `line_offset` data lines were left out after the header."""

    name: str
    data: bytes = field(repr=False)
    line_offset: int = 0


@dataclass
class Content:
    """One unpacked file, read once from front to back."""

    name: str
    file: IO[bytes]
    allowance: Callable[[], int] | None = None
    """How many bytes may still be unpacked, for a packed file."""
    path: Path | None = None
    """Set where the bytes lie unpacked on disk."""
    line_offset: int = 0
    encoding: str | None = None
    head: bytes = b""
    taken: int = 0

    def __post_init__(self) -> None:
        self.head = self._unread = self._take(HEAD_BYTES)

    def _take(self, size: int) -> bytes:
        try:
            data = self.file.read(size)
        except DAMAGE as error:
            raise InputError(
                f"{self.name}: the file is damaged or cut short ({error}). Copy it again."
            ) from None
        self.taken += len(data)
        if self.allowance and self.taken > self.allowance():
            raise too_packed(self.name)
        return data

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.whole()
        start, self._unread = self._unread[:size], self._unread[size:]
        return start + self._take(size - len(start))

    def whole(self) -> bytes:
        return join_document(iter(lambda: self.read(BLOCK_BYTES), b""), self.name)

    def utf8(self, encoding: str | None) -> Iterator[bytes]:
        """The text in pieces of UTF-8. ASCII reads alike in every candidate, so it decides nothing."""
        decoder, lines = None, self.line_offset
        while True:
            piece = self.read(BLOCK_BYTES)
            last = not piece
            if decoder is None and (encoding or not piece.isascii() or b"\0" in piece[:HEAD_BYTES]):
                self.encoding = encoding or _detect(piece, self.name)
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                piece = decoder.decode(piece, last).removeprefix("\ufeff").encode() if decoder else piece
            except UnicodeError as error:
                line = lines + piece.count(b"\n", 0, getattr(error, "start", 0)) + 1
                raise InputError(
                    f"{self.name}, line {line}: this is not {self.encoding} text. "
                    "Name the encoding, such as --encoding cp1252, or save the file as UTF-8."
                ) from None
            lines += count_lines(piece)
            yield piece
            if last:
                return

    def blocks(self, encoding: str | None) -> Iterator[tuple[int, bytes]]:
        """Whole lines that end in a line feed, each block with the number of its first line."""
        line, rest = 1, b""
        for piece in self.utf8(encoding):
            text = rest + piece
            held = b"\r" * text.endswith(b"\r")  # its line feed may be in the next piece
            if b"\r" in text:
                text = text.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            cut = text.rfind(b"\n") + 1
            if (text.find(b"\n") if cut else len(text)) > limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{self.name}, line {line}: the line is longer than the limit of "
                    f"{limits.MAX_LINE_BYTES // limits.MEGABYTE} MB. Write one edge a line."
                )
            block, rest = text[:cut], text[cut:] + held
            if block:
                yield line, block
                line += count_lines(block)
        if rest:
            yield line, rest.removesuffix(b"\r") + b"\n"

    @property
    def notes(self) -> list[str]:
        if self.encoding is None or self.encoding.lower().startswith("utf"):
            return []
        return [f"The text is read as {self.encoding}; --encoding overrides that."]


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _detect(piece: bytes, name: str) -> str:
    import chardet

    unusual = int(np.argmax(np.frombuffer(piece, np.uint8) > 127))
    start = 0 if b"\0" in piece[:HEAD_BYTES] else max(0, unusual - HEAD_BYTES)
    sample = piece[start : start + SAMPLE_BYTES]
    pages = OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{4}", sample) else WESTERN
    found = chardet.detect(sample, include_encodings=UNICODE + pages, no_match_encoding=pages[0])["encoding"]
    if found is None:
        raise InputError(f"{name}: this is neither text nor a known format. Save it as CSV or Parquet.")
    if pages != WESTERN and not found.lower().startswith("utf"):
        raise InputError(
            f"{name}: the text is not Unicode, and its encoding is ambiguous. "
            f"Name it, most likely as --encoding {found.lower()}, or save the file as UTF-8."
        )
    return found


def join_document(pieces: Iterator[bytes], name: str) -> bytes:
    document = io.BytesIO()
    for piece in pieces:
        document.write(piece)
        check_document(document.tell(), name)
    return document.getvalue()


def check_document(size: int, name: str) -> None:
    if size > limits.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{name}: this format is parsed whole, up to a limit of "
            f"{limits.MAX_DOCUMENT_BYTES // limits.MEGABYTE:,} MB. Save the edges as CSV or Parquet."
        )


def allowed(packed: int) -> int:
    return max(limits.FREELY_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * packed)


def too_packed(name: str) -> InputError:
    return InputError(
        f"{name}: it unpacks to more than {limits.MAX_PACKING_RATIO} times its size, which is the limit. "
        "If you trust it, unpack it first."
    )


def contents(source: Path | Blob) -> Iterator[Content]:
    """The files inside a source: itself, or what it unpacks to. The bytes decide, not the extension."""
    with ExitStack() as stack:
        if isinstance(source, Blob):
            content = Content(source.name, io.BytesIO(source.data), line_offset=source.line_offset)
        elif str(source) == STANDARD_INPUT:
            content = Content("standard input", sys.stdin.buffer)
        else:
            try:
                file = stack.enter_context(source.open("rb"))
            except FileNotFoundError:
                raise missing(source) from None
            except OSError as error:
                raise InputError(f"{source}: cannot be opened ({error.strerror}). Check the path.") from None
            content = Content(str(source), file, path=source if source.is_file() else None)
        yield from _unpacked(content, lambda: allowed(content.taken), MAX_NESTING)


def _unpacked(content: Content, allowance: Callable[[], int], depth: int) -> Iterator[Content]:
    opener = next((opener for magic, opener in _PACKINGS.items() if re.match(magic, content.head)), None)
    zipped = content.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    if (opener or zipped) and depth == 0:
        raise InputError(
            f"{content.name}: archives are nested more than {MAX_NESTING} deep. Unpack it first."
        )
    if opener:
        with opener(content) as file:
            inner = Content(content.name, file, allowance, line_offset=content.line_offset)
            yield from _unpacked(inner, allowance, depth - 1)
    elif zipped:
        yield from _members(content, allowance, depth)
    else:
        yield content


def _members(content: Content, allowance: Callable[[], int], depth: int) -> Iterator[Content]:
    data = content.whole()
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        if size > allowance():
            raise too_packed(content.name)
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            check_document(size, content.name)
            yield Content(content.name, io.BytesIO(data))
            return
        files = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in files if all(map(is_data_file, PurePosixPath(name).parts))]
        names = [name for name in names if not PurePosixPath(name).name.startswith("meta.")]  # KONECT's
        if not names:
            raise InputError(f"{content.name}: the archive holds no data file. Check what was packed.")
        share = allowance() // len(names)  # members that are packed again share one allowance
        for name in sorted(names, key=natural_key):
            with archive.open(name) as file:
                yield from _unpacked(Content(f"{content.name}/{name}", file), lambda: share, depth - 1)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{content.name}: the archive cannot be read ({error}). Unpack it first.") from None
