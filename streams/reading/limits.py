"""Limits far above real use. They turn a wrong or hostile file into a quick refusal."""

MEGABYTE = 1 << 20

MAX_LINE_BYTES = 16 * MEGABYTE  # a row holds a few ids, and at worst a message's body
MAX_COLUMNS = 50_000  # a table of word counts has some thousands
MAX_PACKING_RATIO = 200  # real edge lists pack 3 to 50 times
FREELY_UNPACKED_BYTES = 128 * MEGABYTE  # small files may pack as well as they like
MAX_DOCUMENT_BYTES = 2048 * MEGABYTE  # XML, GML, JSON arrays and workbooks are parsed whole
MAX_SHEET_CELLS = 50_000_000  # a full sheet of 47 columns; an empty cell takes 32 bytes like any other
