"""A tracker's state as one npz file: arrays, a JSON header and Parquet for node ids. No pickles.

Each value is stored under the dotted path of its field, so renaming or adding a field of the state
changes the format: raise FORMAT_VERSION and migrate older files in `load_state`.
"""

from __future__ import annotations

import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import IO, Any, get_origin, get_type_hints

import numpy as np
import polars as pl

from tracker.errors import InputError
from tracker.state import State

FORMAT_VERSION = 1
Place = str | os.PathLike[str] | IO[bytes]


def save_state(state: State, place: Place) -> None:
    """A path is replaced only once the new file is whole."""
    values = dict(_flatten("state", state))
    arrays: dict[str, Any] = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    header = {
        "format": FORMAT_VERSION,
        "values": {name: values[name] for name in values if name not in arrays},
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if not isinstance(place, str | os.PathLike):
        np.savez(place, **arrays)
        return
    with tempfile.TemporaryDirectory(dir=Path(place).parent) as folder:
        draft = Path(folder, "state")
        with draft.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(place)


def load_state(place: Place) -> State:
    try:
        with np.load(place, allow_pickle=False) as saved:
            header = json.loads(saved["header"].tobytes())
            if header["format"] <= FORMAT_VERSION:
                return _rebuild("state", State, {**saved, **header["values"]})
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{getattr(place, 'name', place)} is not a whole saved tracker.") from error
    raise InputError(
        f"This tracker was saved in format {header['format']}, and this driftgraph reads up to "
        f"{FORMAT_VERSION}. Upgrade driftgraph."
    )


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


def _flatten(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if _is_record(type(value)):
        value = {name: getattr(value, name) for name in type(value).__annotations__}
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flatten(f"{path}.{name}", part)
    elif isinstance(value, pl.Series):
        value.to_frame("node").write_parquet(buffer := io.BytesIO(), compression="lz4")
        yield path, np.frombuffer(buffer.getvalue(), np.uint8)
    else:
        yield path, value


def _rebuild(path: str, kind: Any, values: Mapping[str, Any]) -> Any:
    if _is_record(kind):
        return kind(
            **{name: _rebuild(f"{path}.{name}", hint, values) for name, hint in get_type_hints(kind).items()}
        )
    if get_origin(kind) is dict:
        return {name.removeprefix(f"{path}."): values[name] for name in values if name.startswith(f"{path}.")}
    if kind is pl.Series:
        return pl.read_parquet(values[path].tobytes())["node"].rechunk()
    return values[path]
