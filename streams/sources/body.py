"""A file's bytes, unpacked, and how they relate to bytes that were counted before."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

from streams.reading import Blob
from streams.reading.unpack import BLOCK_BYTES, contents, count_lines
from streams.sources.ledger import Content

NOTHING = Content(None, "", 0, hashlib.sha256().hexdigest(), "", None, 0)


class UnfinishedError(Exception):
    """The file has to rest before it can be taken."""


class Body:
    """It is read a block at a time, so a large file needs no memory.

    Of a file that is not `complete`, only the whole lines count.
    """

    def __init__(self, source: Path | Blob, complete: bool) -> None:
        self.source = source
        self.name = source.name if isinstance(source, Blob) else str(source)
        self.is_text = True
        self.length = 0
        hashed, held = hashlib.sha256(), b""
        for block in self._blocks():
            if not complete:
                if not self.is_text:
                    raise UnfinishedError
                lines, end, held = (held + block).rpartition(b"\n")
                block = lines + end
            hashed.update(block)
            self.length += len(block)
        self.digest = hashed.hexdigest()

    def _blocks(self) -> Iterator[bytes]:
        for content in contents(self.source):
            self.is_text &= content.name == self.name and b"\0" not in content.head
            while block := content.read(BLOCK_BYTES):
                yield block

    def lines(self) -> int:
        return sum(map(count_lines, self._blocks())) if self.is_text else 0

    def after(self, known: Content) -> Blob | None:
        """If the file is `known` and more lines: its header and those lines."""
        if self.length <= known.length or not self.is_text:
            return None
        hashed, header, last, lines, tail, at = hashlib.sha256(), b"", b"\n", 0, BytesIO(), 0
        for block in self._blocks():
            old = block[: max(known.length - at, 0)]
            if old:
                header = header if at else b"".join(islice(BytesIO(old), known.header_lines))
                hashed.update(old)
                last, lines = old[-1:], lines + count_lines(old)
            tail.write(block[len(old) : max(self.length - at, 0)])
            at += len(block)
            if at >= known.length and hashed.hexdigest() != known.digest:
                return None
        added = tail.getvalue()
        hashed.update(added)
        if hashed.hexdigest() != self.digest:
            raise UnfinishedError
        if last not in b"\r\n" and added[:1] not in b"\r\n":  # the last row that was counted has grown
            return None
        return Blob(self.name, header + added, lines - count_lines(header))
