"""Readers for the public graph classification sets, in their three formats."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp
import torch

from examples.graph_classification import Sample

# Edges in one numbering across the set, features (maybe no columns), each graph's first node, classes.
Parts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def load(folder: Path, name: str) -> list[Sample]:
    """The set's graphs. Each node also gets the logarithm of its degree and its clustering coefficient."""
    if (bench := folder / f"{name}_plain.npz").exists():
        with np.load(bench) as stored:
            edges, x, starts, labels = (stored[key] for key in ("edges", "x", "graph_ptr", "labels"))
    else:
        with ZipFile(folder / f"{name}.zip") as archive:
            read = _neighbour_lists if f"{name}/{name}.txt" in archive.namelist() else _tu_tables
            edges, x, starts, labels = read(archive, name)
    adjacency = sp.csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), shape=(len(x), len(x)))
    adjacency = ((adjacency + adjacency.T) > 0).astype(np.float32)
    classes = np.unique(labels, return_inverse=True)[1].tolist()
    return [
        _sample(adjacency[start:end, start:end], x[start:end], label)
        for (start, end), label in zip(pairwise(starts), classes, strict=True)
    ]


def _sample(adjacency: sp.csr_array, x: np.ndarray, label: int) -> Sample:
    degrees = adjacency.sum(1)
    clustering = ((adjacency @ adjacency) * adjacency).sum(1) / np.maximum(degrees * (degrees - 1), 1)
    features = torch.tensor(np.column_stack([x, np.log1p(degrees), clustering]), dtype=torch.float32)
    return Sample(features, torch.tensor(np.stack(sp.triu(adjacency).nonzero())).long(), label)


def _one_hot(tags: np.ndarray) -> np.ndarray:
    kinds, codes = np.unique(tags, return_inverse=True)
    return np.eye(len(kinds), dtype=np.float32)[codes]


def _tu_tables(archive: ZipFile, name: str) -> Parts:
    paths = {Path(path).stem.removeprefix(f"{name}_"): path for path in archive.namelist()}

    def table(part: str, dtype: type = int) -> np.ndarray:
        return np.loadtxt(archive.read(paths[part]).splitlines(), delimiter=",", dtype=dtype, ndmin=2)

    x = _one_hot(table("node_labels").ravel())
    if "node_attributes" in paths:
        raw = table("node_attributes", float)
        x = np.column_stack([x, np.arcsinh(raw) / 2])  # they run to several hundred
    starts = np.bincount(table("graph_indicator").ravel()).cumsum()
    return table("A") - 1, x, starts, table("graph_labels").ravel()


def _neighbour_lists(archive: ZipFile, name: str) -> Parts:
    lines = iter(archive.read(f"{name}/{name}.txt").splitlines())
    tags, neighbours, labels, starts = [], [], [], [0]
    for _ in range(int(next(lines))):
        size, label = map(int, next(lines).split())
        for _ in range(size):
            row = np.array(next(lines).split(), dtype=np.int32)
            tags.append(row[0])
            neighbours.append(row[2:] + starts[-1])
        labels.append(label)
        starts.append(starts[-1] + size)
    sources = np.repeat(np.arange(len(tags), dtype=np.int32), [len(row) for row in neighbours])
    edges = np.column_stack([sources, np.concatenate(neighbours)])
    return edges, _one_hot(np.array(tags)), np.array(starts), np.array(labels)
