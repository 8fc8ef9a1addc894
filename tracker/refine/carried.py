"""What the refinement carries from step to step, and its form as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO

import numpy as np
import polars as pl
import scipy.sparse as sp

from tracker.errors import InputError
from tracker.graph.index import find
from tracker.refine.features import Features
from tracker.refine.forecast import Forecast, Record
from tracker.refine.head import Parameters

FORMAT = 1


@dataclass(frozen=True)
class Model:
    """The head as last trained, with a column for each of `slots`, and how its forecasts have fared."""

    slots: np.ndarray
    parameters: Parameters
    informed: bool  # whether features had a say
    forecast: Forecast
    record: Record = field(default_factory=Record)

    def parameters_for(self, slots: np.ndarray, untrained: Parameters) -> Parameters:
        """Lasting communities keep their weights, and new ones start from the partition alone."""
        _, ours, theirs = np.intersect1d(self.slots, slots, return_indices=True)
        carried = Parameters(*(part.copy() for part in untrained))
        for old, new in zip(self.parameters, carried, strict=True):
            height = min(len(old), len(new))
            new[:height, theirs] = old[:height, ours]
        return carried


@dataclass(frozen=True)
class Carried:
    """`basis` turns `features` into the codes that `model` was trained on."""

    features: Features | None = None
    basis: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    model: Model | None = None

    def turn_to(self, features: Features, basis: np.ndarray) -> np.ndarray:
        """The matrix that carries weights on the old codes to the new ones, through the shared columns."""
        if self.features is None or not self.basis.size or not basis.size:
            return np.zeros((basis.shape[1], self.basis.shape[1]), np.float32)
        rows = find(self.features.columns, features.columns)
        return basis[rows >= 0].T @ self.basis[rows[rows >= 0]]

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"format": np.array([FORMAT]), "basis": self.basis}
        if (features := self.features) is not None:
            arrays |= {
                "feature_nodes": _packed(features.nodes),
                "feature_columns": _packed(features.columns),
                "feature_values": features.values.data,
                "feature_indices": features.values.indices,
                "feature_offsets": features.values.indptr,
            }
        if (model := self.model) is not None:
            arrays |= model.parameters._asdict() | {
                "slots": model.slots,
                "informed": np.array([model.informed]),
                "record": np.array([model.record.lead, model.record.variance]),
                "nodes": _packed(model.forecast.nodes),
                "plain": model.forecast.plain,
                "refined": model.forecast.refined,
                "seen": model.forecast.seen,
            }
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Carried:
        if not arrays:
            return cls()
        if arrays["format"][0] > FORMAT:
            raise InputError("This refinement was saved by a newer driftgraph. Upgrade to open it.")
        features = model = None
        if "feature_nodes" in arrays:
            nodes, columns = _unpacked(arrays["feature_nodes"]), _unpacked(arrays["feature_columns"])
            parts = (arrays["feature_values"], arrays["feature_indices"], arrays["feature_offsets"])
            features = Features(nodes, columns, sp.csr_array(parts, shape=(len(nodes), len(columns))))
        if "slots" in arrays:
            model = Model(
                arrays["slots"],
                Parameters(*(arrays[name] for name in Parameters._fields)),
                bool(arrays["informed"][0]),
                Forecast(_unpacked(arrays["nodes"]), arrays["plain"], arrays["refined"], arrays["seen"]),
                Record(*arrays["record"].tolist()),
            )
        return cls(features, arrays["basis"], model)


def _packed(names: pl.Series) -> np.ndarray:
    """As Parquet bytes: numpy would pad every name to the longest."""
    buffer = BytesIO()
    names.to_frame("node").write_parquet(buffer, compression="lz4", statistics=False)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def _unpacked(packed: np.ndarray) -> pl.Series:
    return pl.read_parquet(packed.tobytes())["node"]
