// A row for each sampled node, a column for each step.

const SILENT_OPACITY = 0.45;
const DIM_OPACITY = 0.15;

/** Rows in the alluvial's order, by the community in which each node stayed longest. */
function rasterOrder() {
  const rank = (id) => (id === NONE ? 2 ** 32 : (bandOf.get(id) ?? bandOf.size + id));
  const keyed = range(0, nodes.sampled).map((node) => {
    const path = stays(node).filter(({ id }) => id !== NONE);
    const lengths = new Map();
    for (const { id, from, to } of path) lengths.set(id, (lengths.get(id) ?? 0) + to - from + 1);
    const [home = NONE, second = home] = [...lengths.keys()].sort((a, b) => lengths.get(b) - lengths.get(a));
    const [arrived, moved] = [path[0]?.from ?? 0, path[1]?.from ?? 0];
    return { node, key: [rank(home), rank(second), rank(path[0]?.id ?? NONE), arrived, moved, -(path.at(-1)?.to ?? 0)] };
  });
  keyed.sort((a, b) => a.key.map((value, i) => value - b.key[i]).find(Boolean) ?? 0);
  return keyed.map(({ node }) => node);
}

/** A pixel for each column, and `height` for all rows. Rows that share a pixel are averaged, not dropped. */
function rasterImage(rows, height) {
  const sums = new Float32Array(4 * columnCount * height);
  const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  rows.forEach((node, row) => {
    const path = stays(node);
    const line = Math.floor((row * height) / rows.length);
    for (const { id, from, to } of [{ id: NONE, from: 0, to: (path[0]?.from ?? columnCount) - 1 }, ...path]) {
      const colour = channels(community(id).colour);
      const strength = state.community === null || state.community === id ? 1 : DIM_OPACITY;
      for (let column = from; column <= to; column++) {
        const value = nodes.cells[node * columnCount + column];
        const opacity = value && strength * (value >= ACTIVE ? 1 : SILENT_OPACITY);
        const at = 4 * (line * columnCount + column);
        for (let channel = 0; channel < 3; channel++) sums[at + channel] += 255 + (colour[channel] - 255) * opacity;
        sums[at + 3]++;
      }
    }
  });
  const image = new ImageData(columnCount, height);
  for (let at = 0; at < sums.length; at++) image.data[at] = at % 4 === 3 ? 255 : sums[at] / sums[at | 3];
  const canvas = html("canvas", { width: columnCount, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function startRaster(plot) {
  const rows = rasterOrder();
  let image = null;
  view(["community"], () => (image = rasterImage(rows, clamp(Math.floor(plot.clientHeight * devicePixelRatio), 1, rows.length))));
  view(["from", "to", "community", "node"], () => {
    const { context, width, height } = surface(plot.querySelector("canvas"));
    const scale = scaleOf(state);
    const snapped = (x) => Math.round(scale(x) * width * devicePixelRatio) / devicePixelRatio;
    context.imageSmoothingEnabled = false;
    for (const column of range(state.from, state.to + 1)) {
      const [left, right] = [snapped(columns.starts[column]), snapped(columns.ends[column])];
      context.drawImage(image, column, 0, 1, image.height, left, 0, right - left, height);
    }
    const row = rows.indexOf(state.node);
    if (row >= 0) context.strokeRect(0.5, (row * height) / rows.length - 1, width - 1, height / rows.length + 2);
    show(byId("raster-overlay"), gapVeils(width));
    drawAxis(byId("raster-axis"));
  });
  const under = ({ x, y }) => [rows[clamp(Math.floor(y * rows.length), 0, rows.length - 1)], columnAt(x)];
  explain(plot, (place) => describeNode(...under(place)));
  plot.onclick = (event) => {
    pickNode(...under(pointerIn(plot, event)));
    revealPanel();
  };
}

if (byId("raster") && nodes.sampled) startRaster(byId("raster"));
