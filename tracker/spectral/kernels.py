"""Products and small dense algebra on tall float32 blocks whose width is a multiple of eight."""

from __future__ import annotations

import numpy as np

from tracker.compiled import kernel
from tracker.lanes import LANES, fused, load, prefetch, splat, store

# Entries ahead at which a neighbour's row is requested. Less leaves a million-node product waiting on memory.
LOOKAHEAD = 192
# Adding and removing this rounds dying entries to zero before they turn denormal, which is very slow.
FLUSH = 1e-12


@kernel
def multiply(
    first: int,
    last: int,
    offsets: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    mass: np.ndarray,
    block: np.ndarray,
    scale: float,
    shift: float,
    carry: float,
    out: np.ndarray,
) -> None:
    """out = scale * (W block) / mass + shift * block + carry * out."""
    width, end = block.shape[1], len(neighbours) - 1
    for node in range(first, last):
        gain = splat(scale / mass[node])
        for column in range(0, width, 2 * LANES):
            # Two vectors fill a cache line. A last single one is simply taken twice.
            second = min(column + LANES, width - LANES)
            left = right = splat(0)
            for entry in range(offsets[node], offsets[node + 1] if scale != 0 else 0):
                prefetch(block, neighbours[np.uint64(min(entry + LOOKAHEAD, end))] * width + column)
                row, weight = neighbours[np.uint64(entry)] * width, splat(weights[np.uint64(entry)])
                left = fused(weight, load(block, row + column), left)
                right = fused(weight, load(block, row + second), right)
            here, there = node * width + column, node * width + second
            left = fused(gain, left, fused(splat(shift), load(block, here), splat(0)))
            right = fused(gain, right, fused(splat(shift), load(block, there), splat(0)))
            if carry != 0:
                left = fused(splat(carry), load(out, here), left)
                right = fused(splat(carry), load(out, there), right)
            store(out, here, left)
            store(out, there, right)


@kernel
def inner_products(
    first: int,
    last: int,
    tiles: np.ndarray,
    mass: np.ndarray,
    block: np.ndarray,
    image: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[tile] = block' diag(mass) block and block' diag(mass) image, over each tile of rows."""
    width = block.shape[1]
    for tile in range(first, last):
        for row in range(0, width, 2):
            for column in range(0, width, LANES):
                gram = gram_next = cross = cross_next = splat(0)
                for node in range(tiles[tile], tiles[tile + 1]):
                    at = np.uint64(node)
                    one, other = splat(mass[at] * block[at, row]), splat(mass[at] * block[at, row + 1])
                    own, mapped = load(block, node * width + column), load(image, node * width + column)
                    gram, gram_next = fused(one, own, gram), fused(other, own, gram_next)
                    cross, cross_next = fused(one, mapped, cross), fused(other, mapped, cross_next)
                corner = (2 * tile * width + row) * width + column
                store(out, corner, gram)
                store(out, corner + width, gram_next)
                store(out, corner + width * width, cross)
                store(out, corner + width * width + width, cross_next)


@kernel
def rotate(
    first: int,
    last: int,
    tiles: np.ndarray,
    tile_parts: np.ndarray,
    mass: np.ndarray,
    block: np.ndarray,
    image: np.ndarray,
    rotations: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Multiply both blocks in place by each part's rotation, and add up the squared residuals."""
    width = block.shape[1]
    turned = np.empty(2 * width, np.float32)
    one, flush, unflush = splat(1), splat(FLUSH), splat(-FLUSH)
    for tile in range(first, last):
        part = tile_parts[tile]
        for node in range(tiles[tile], tiles[tile + 1]):
            for column in range(0, width, LANES):
                vector = mapped = splat(0)
                for row in range(width):
                    turn = load(rotations, (part * width + row) * width + column)
                    vector = fused(splat(block[np.uint64(node), np.uint64(row)]), turn, vector)
                    mapped = fused(splat(image[np.uint64(node), np.uint64(row)]), turn, mapped)
                store(turned, column, fused(fused(vector, one, flush), one, unflush))
                store(turned, width + column, mapped)
                residual = fused(
                    fused(load(values, part * width + column), vector, splat(0)), splat(-1), mapped
                )
                weighted = fused(splat(mass[node]), residual, splat(0))
                at = tile * width + column
                store(errors, at, fused(weighted, residual, load(errors, at)))
            for column in range(0, width, LANES):
                store(block, node * width + column, load(turned, column))
                store(image, node * width + column, load(turned, width + column))
