"""Every accepted kind of graph, as one checked edge frame."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.errors import InputError
from tracker.window import Graph

ENDS = ("source", "target")


def edge_frame(graph: Graph, *, signed: bool = False) -> pl.DataFrame:
    """`source` and `target` of one type (integers or text), and a finite Float64 `weight`.

    An isolated node comes as a self-loop of weight zero. Negative weights need `signed`.
    """
    frame = _as_frame(graph)
    if not frame.width:
        frame = pl.DataFrame(schema=dict.fromkeys(ENDS, pl.Int64))
    if missing := [name for name in ENDS if name not in frame.columns]:
        raise InputError(
            f"The edges have no {missing[0]!r} column, only {', '.join(map(repr, frame.columns))}. "
            "Name the columns source, target and, if there is one, weight."
        )
    source, target = common_ids(*(checked_ids(frame[name]) for name in ENDS))
    return pl.DataFrame([source, target, _checked_weights(frame, signed)])


def common_ids(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both series in one type that holds each id exactly."""
    if left.dtype == right.dtype:
        return left, right
    dtype = pl.String if pl.String in (left.dtype, right.dtype) else pl.Int128
    return left.cast(dtype), right.cast(dtype)


def _as_frame(graph: Graph) -> pl.DataFrame:
    if isinstance(graph, pl.LazyFrame):
        return graph.collect()
    if isinstance(graph, pl.DataFrame):
        return graph
    if sp.issparse(graph):
        return _from_matrix(graph)
    if hasattr(graph, "is_multigraph"):
        return _from_networkx(graph)
    if hasattr(graph, "iloc") and hasattr(graph, "columns"):
        return _from_pandas(graph)
    raise InputError(
        f"Cannot take a {type(graph).__name__} as a graph. Pass a polars or pandas frame with source and "
        "target columns, a networkx graph or a scipy sparse matrix."
    )


def from_pandas_column(name: str, cells: Any) -> pl.Series:
    """Through numpy, because polars' own conversion needs pyarrow for text."""
    if (values := cells.to_numpy()).dtype != object:
        return pl.Series(name, values)
    return pl.Series(name, cells.to_numpy(dtype=object, na_value=None).tolist(), strict=False)


def _from_pandas(frame: Any) -> pl.DataFrame:
    unread = pl.repeat(None, len(frame), eager=True)  # other columns matter only for their names
    return pl.DataFrame(
        {
            str(name): from_pandas_column(name, frame[name]) if name in (*ENDS, "weight") else unread
            for name in frame.columns
        }
    )


def _from_matrix(matrix: Any) -> pl.DataFrame:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"An adjacency matrix must be square, and this one has shape {matrix.shape}.")
    matrix = sp.csr_array(matrix, dtype=np.float64)
    # A symmetric matrix lists each edge twice; any other is directed, and both directions add up.
    entries = sp.coo_array(matrix if (matrix != matrix.T).nnz else sp.triu(matrix))
    nodes = np.arange(matrix.shape[0])
    return pl.DataFrame(
        {
            "source": np.concatenate([entries.row, nodes]),
            "target": np.concatenate([entries.col, nodes]),
            "weight": np.concatenate([entries.data, np.zeros(len(nodes))]),
        }
    )


def _from_networkx(graph: Any) -> pl.DataFrame:
    ids = _node_ids(list(graph))
    row = {node: index for index, node in enumerate(graph)}
    edges = [*graph.edges(data="weight", default=1.0), *((node, node, 0.0) for node in graph)]
    return pl.DataFrame(
        {
            "source": ids.gather([row[edge[0]] for edge in edges]),
            "target": ids.gather([row[edge[1]] for edge in edges]),
            "weight": pl.Series([edge[2] for edge in edges], dtype=pl.Float64, strict=False),
        }
    )


def _node_ids(nodes: Sequence[Any]) -> pl.Series:
    """Integers that a table can hold stay integers; any other node, such as a tuple, goes by its text."""
    if all(isinstance(node, Integral) and abs(int(node)) < 2**127 for node in nodes):
        return pl.Series([int(node) for node in nodes], dtype=pl.Int128)
    ids = pl.Series([str(node) for node in nodes])
    if ids.n_unique() < len(ids):
        twin = ids.filter(ids.is_duplicated())[0]
        raise InputError(f"Two different nodes are both written {twin!r}. Give all nodes ids of one type.")
    return ids


def checked_ids(ids: pl.Series) -> pl.Series:
    """Ids as integers or text, with none missing."""
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
    if ids.null_count():
        raise InputError(f"Row {ids.is_null().arg_max()} has no {ids.name}. Fill it in or drop the row.")
    if ids.dtype.is_float() and not ((ids == ids.floor()) & (ids.abs() < 2**53)).all():
        raise InputError(f"The {ids.name} ids are inexact numbers. Pass ids as integers or text.")
    if ids.dtype in (pl.Int64, pl.String):
        return ids
    if ids.dtype.is_integer() or ids.dtype.is_float() or ids.dtype == pl.Null:
        narrow = ids.cast(pl.Int64, strict=False)
        return ids.cast(pl.Int128) if narrow.null_count() else narrow
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary):
        raise InputError(f"The {ids.name} ids have type {ids.dtype}. Pass ids as integers or text.")
    return ids.cast(pl.String)


def _checked_weights(frame: pl.DataFrame, signed: bool) -> pl.Series:
    if "weight" not in frame.columns:
        return pl.Series("weight", np.ones(frame.height))
    weights = frame["weight"].cast(pl.Float64, strict=False)
    values = weights.to_numpy()
    good = np.isfinite(values) if signed else (values >= 0) & (values < np.inf)
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"Row {row} ({frame['source'][row]!r} to {frame['target'][row]!r}) has weight "
            f"{frame['weight'][row]!r}. Weights are finite numbers{'' if signed else ', zero or more'}: "
            "drop such rows, or drop the weight column."
        )
    return weights
