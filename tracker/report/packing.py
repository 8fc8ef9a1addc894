"""Arrays small enough to travel inside a page. `unpack` in data.js is the other half."""

from __future__ import annotations

import base64
import zlib
from typing import Any, Literal

import numpy as np


def pack(values: Any, dtype: Literal["u1", "i1", "u2", "i4"]) -> dict[str, str]:
    raw = np.ascontiguousarray(np.asarray(values), dtype=f"<{dtype}").tobytes()
    return {"dtype": dtype, "packed": base64.b64encode(zlib.compress(raw, 1)).decode()}
