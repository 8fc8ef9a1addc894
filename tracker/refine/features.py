"""Every accepted form of node features, as one sparse table that can be updated and stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.errors import InputError
from tracker.graph.edges import checked_ids, from_pandas_column
from tracker.graph.index import find

LONG_FORMS = ({"node", "feature"}, {"node", "feature", "value"})
BLANKS = ["", "na", "n/a", "nan", "null"]
# With fewer words than this for each number, a column is more likely mistyped than made of categories.
STRAY_WORDS = 0.1


@dataclass(frozen=True)
class Features:
    """Row i of `values` describes `nodes[i]`. NaN is a missing value, and an absent entry is zero."""

    nodes: pl.Series
    columns: pl.Series
    values: sp.csr_array

    def take(self, rows: np.ndarray) -> Features:
        return Features(self.nodes.gather(rows), self.columns, self.values[rows])

    def measures(self) -> pl.Series:
        """The columns that hold a quantity for most nodes, unlike categories and words."""
        quantities = self.values.indices[self.values.data != 1]
        return self.columns.filter(2 * np.bincount(quantities, minlength=len(self.columns)) > len(self.nodes))

    def equals(self, other: Features) -> bool:
        ours, theirs = ((f.values.indptr, f.values.indices, f.values.data) for f in (self, other))
        return (
            self.nodes.cast(pl.String).equals(other.nodes.cast(pl.String))
            and self.columns.equals(other.columns)
            and all(np.array_equal(a, b, equal_nan=True) for a, b in zip(ours, theirs, strict=True))
        )


def described_nodes(features: Any) -> pl.Series:
    """The ids that `features` names, each once. Row i of an array or matrix is the node i."""
    if _is_matrix(features):
        return pl.Series("node", np.arange(_as_matrix(features).shape[0]))
    return _as_frame(features)["node"].unique(maintain_order=True)


def read_features(features: Any, nodes: pl.Series | None = None) -> Features:
    """Check and convert a frame, an array or a sparse matrix, whose rows are `nodes` or else 0, 1, 2...

    A frame's rows and columns come back sorted by name, so that their order changes no result.
    """
    if _is_matrix(features):
        values = _as_matrix(features)
        if nodes is not None and len(nodes) != values.shape[0]:
            raise InputError(
                f"The features have {values.shape[0]:,} rows and the graph has {len(nodes):,} nodes. "
                "Give a row for each node, or a frame with a node column."
            )
        ids = pl.Series("node", np.arange(values.shape[0])) if nodes is None else nodes
        table = Features(ids, pl.Series(np.arange(values.shape[1])).cast(pl.String), _tidy(values))
    else:
        frame = _as_frame(features)
        table = _from_long(frame) if set(frame.columns) in LONG_FORMS else _from_wide(frame)
    if (infinite := np.isinf(table.values.data)).any():
        entry = int(infinite.argmax())
        node = table.nodes[int(np.searchsorted(table.values.indptr, entry, side="right")) - 1]
        raise InputError(
            f"Feature {table.columns[int(table.values.indices[entry])]!r} of node {node!r} is infinite, "
            "or beyond 3e38. Rescale it, or leave it out as a null."
        )
    return table


def updated(held: Features, given: Features, present: pl.Series) -> Features:
    """The given rows, and the held ones of other nodes that are still `present`."""
    others = np.flatnonzero((find(given.nodes, held.nodes) < 0) & (find(present, held.nodes) >= 0))
    if not len(others):
        return given
    held = held.take(others)
    used = held.columns.gather(np.unique(held.values.indices))
    columns = pl.concat([given.columns, used]).unique().sort()
    blocks = []
    for part, other in ((given, held), (held, given)):
        places = find(columns, part.columns)[part.values.indices]
        height = len(part.nodes)
        block = sp.csr_array((part.values.data, places, part.values.indptr), shape=(height, len(columns)))
        measures = other.measures()
        unknown = np.zeros((1, len(columns)), np.float32)
        unknown[0, find(columns, measures.filter(find(part.columns, measures) < 0))] = np.nan
        blocks.append(block + sp.csr_array(unknown)[np.zeros(height, int)])
    nodes = pl.concat([given.nodes.cast(pl.String), held.nodes.cast(pl.String)])
    return Features(nodes, columns, _tidy(sp.vstack(blocks))).take(_by_name(nodes))


def _is_matrix(features: Any) -> bool:
    return sp.issparse(features) or isinstance(features, np.ndarray | list)


def _as_matrix(features: Any) -> Any:
    try:
        matrix = features if sp.issparse(features) else np.asarray(features, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"An array of features holds numbers only; use a frame for text. {error}") from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"Features need a row for each node, and these have shape {matrix.shape}.")
    return matrix.reshape((-1, 1)) if matrix.ndim == 1 else matrix


def _as_frame(features: Any) -> pl.DataFrame:
    if isinstance(features, pl.LazyFrame):
        features = features.collect()
    elif hasattr(features, "iloc") and hasattr(features, "columns"):
        features = features if "node" in features.columns else features.reset_index()
        features = pl.DataFrame([from_pandas_column(str(name), cells) for name, cells in features.items()])
    if not isinstance(features, pl.DataFrame):
        raise InputError(
            f"Cannot take a {type(features).__name__} as features. Pass a polars or pandas frame with a "
            "node column, a numpy array or a scipy sparse matrix."
        )
    if "node" not in features.columns:
        raise InputError("The features have no 'node' column. Give that name to the column of node ids.")
    return features.with_columns(checked_ids(features["node"]))


def _by_name(ids: pl.Series) -> np.ndarray:
    """The order by length and then by text, which is the same for 7 as for "7"."""
    text = pl.col("node").cast(pl.String)
    return ids.to_frame("node").select(pl.arg_sort_by(text.str.len_bytes(), text)).to_series().to_numpy()


def _tidy(values: Any) -> sp.csr_array:
    with np.errstate(over="ignore"):  # reported as infinite, with the node's name
        matrix = sp.csr_array(values, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _from_long(frame: pl.DataFrame) -> Features:
    """`node, feature, value` rows. But one number a node, in a column called "feature", is a measure."""
    if "value" not in frame.columns:
        if frame["feature"].dtype.is_nested() or frame["feature"].dtype.is_float():
            return _from_wide(frame)
        frame = frame.with_columns(value=pl.lit(1.0))
    values = frame["value"].cast(pl.Float64, strict=False)
    if values.null_count() > frame["value"].null_count():
        word = frame["value"].filter(values.is_null()).drop_nulls()[0]
        raise InputError(f"In node, feature, value rows the value is a number, and {word!r} is not.")
    nodes = frame["node"].unique()
    nodes = nodes.gather(_by_name(nodes))
    cells = frame.select("node", pl.col("feature").cast(pl.String), value=values).drop_nulls("feature")
    cells = cells.sort("value")  # repeats add up, in an order that does not follow the rows'
    return Features(nodes, *_spread(len(nodes), find(nodes, cells["node"]), cells["feature"], cells["value"]))


def _from_wide(frame: pl.DataFrame) -> Features:
    if frame.width == 1:
        raise InputError("The features have a 'node' column and nothing else. Add a column for each feature.")
    if objects := [name for name, dtype in frame.schema.items() if dtype in (pl.Object, pl.Binary)]:
        raise InputError(f"Feature {objects[0]!r} is not made of numbers, text or lists. Convert or drop it.")
    if frame["node"].n_unique() < frame.height:
        frame = frame.unique()
        if len(twins := frame["node"].filter(frame["node"].is_duplicated())):
            raise InputError(
                f"Node {twins.min()!r} has several rows of features that differ. Keep one row a node, "
                "or give the columns node, feature and value."
            )
    frame = frame[_by_name(frame["node"])]
    parts = [_expanded(frame[name]) for name in sorted(frame.columns) if name != "node"]
    columns = pl.concat([names for names, _ in parts])
    if columns.n_unique() < len(columns):
        raise InputError(f"Two features are both called {columns.filter(columns.is_duplicated())[0]!r}.")
    return Features(frame["node"], columns, _tidy(sp.hstack([block for _, block in parts], format="csr")))


def _expanded(cells: pl.Series) -> tuple[pl.Series, sp.csr_array]:
    """One column for a number, one for each place of a vector, and one for each category or tag."""
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    listed = isinstance(cells.dtype, pl.List)
    rows = np.arange(len(cells))
    if listed:
        lengths = cells.list.len().fill_null(0).to_numpy()
        sizes = np.unique(lengths[lengths > 0])
        inner = cells.dtype.inner  # type: ignore[attr-defined]
        if inner.is_numeric() and len(sizes) == 1:
            places = [cells.list.get(place, null_on_oob=True) for place in range(sizes[0])]
            return pl.Series([f"{cells.name}[{place}]" for place in range(sizes[0])]), _numbers(places)
        if inner.is_float() and len(sizes):
            raise InputError(
                f"The vectors of feature {cells.name!r} differ in length: {sizes[0]}, {sizes[1]}."
            )
        rows, cells = np.repeat(rows, lengths), cells.filter(lengths > 0).explode()
    if cells.dtype.is_nested():
        raise InputError(f"Feature {cells.name!r} has type {cells.dtype}. Give each part its own column.")
    if not listed and cells.dtype == pl.String:
        cells = _parsed(cells)
    if not listed and cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series([cells.name]), _numbers([cells])
    known = cells.is_not_null().to_numpy()
    names = f"{cells.name}=" + cells.drop_nulls().cast(pl.String)
    return _spread(len(lengths) if listed else len(cells), rows[known], names, pl.Series(np.ones(len(names))))


def _parsed(text: pl.Series) -> pl.Series:
    """Numbers if every cell is one, as in a file read as text. A categorical column is never parsed."""
    text = text.str.strip_chars()
    text = text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)
    numbers = text.cast(pl.Float64, strict=False)
    words = text.filter(numbers.is_null()).drop_nulls()
    if 0 < len(words) < STRAY_WORDS * numbers.count():
        raise InputError(
            f"Feature {text.name!r} holds numbers, but also {words.min()!r}. Correct or empty such cells; "
            "if the numbers are categories, put a letter before each."
        )
    return text if len(words) else numbers


def _numbers(columns: list[pl.Series]) -> sp.csr_array:
    return sp.csr_array(
        np.column_stack([cells.to_physical().cast(pl.Float32).to_numpy() for cells in columns])
    )


def _spread(
    height: int, rows: np.ndarray, names: pl.Series, values: pl.Series
) -> tuple[pl.Series, sp.csr_array]:
    columns = names.unique().sort()
    entries = sp.coo_array((values.to_numpy(), (rows, find(columns, names))), shape=(height, len(columns)))
    return columns, _tidy(entries.tocsr())
