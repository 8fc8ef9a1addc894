// A row for each sampled node, a column for each step.

const SILENT_OPACITY = 0.45;

/** Rows in the alluvial's order, by the community in which each node stayed longest. */
function rasterOrder() {
  const rank = (id) => (id === NONE ? 2 ** 32 : (bandOf.get(id) ?? bandOf.size + id));
  const keyed = range(0, nodes.sampled).map((node) => {
    const path = stays(node).filter(({ id }) => id !== NONE);
    const lengths = new Map();
    for (const { id, from, to } of path) lengths.set(id, (lengths.get(id) ?? 0) + to - from + 1);
    const [home = NONE, second = home] = [...lengths.keys()].sort((a, b) => lengths.get(b) - lengths.get(a));
    const [arrived, moved] = [path[0]?.from ?? 0, path[1]?.from ?? 0];
    return {
      node,
      key: [rank(home), rank(second), rank(path[0]?.id ?? NONE), arrived, moved, -(path.at(-1)?.to ?? 0)],
    };
  });
  keyed.sort((a, b) => a.key.map((value, i) => value - b.key[i]).find(Boolean) ?? 0);
  return keyed.map(({ node }) => node);
}

/** As many rows as there are pixels: of the chosen community's members, or else of all. */
function visibleRows(order, pixels) {
  const members = order.filter(
    (node) => state.community === null || stays(node).some(({ id }) => id === state.community),
  );
  const spacing = Math.max(members.length / pixels, 1);
  const rows = range(0, Math.min(members.length, pixels)).map((row) => members[Math.floor(row * spacing)]);
  const chosen = members.indexOf(state.node);
  if (chosen >= 0 && spacing > 1) rows[Math.floor(chosen / spacing)] = state.node;
  const whose =
    state.community === null ? "" : `Only nodes that were ever in ${community(state.community).short}. `;
  const thinned =
    rows.length < members.length
      ? `There is room for ${number(rows.length)} rows, spread evenly over ${number(members.length)}.`
      : "";
  byId("raster-note").textContent = whose + thinned;
  return rows;
}

/** One pixel for each row and column. */
function rasterImage(rows) {
  const image = new ImageData(columnCount, rows.length || 1);
  const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  rows.forEach((node, row) => {
    const path = stays(node);
    for (const { id, from, to } of [{ id: NONE, from: 0, to: (path[0]?.from ?? columnCount) - 1 }, ...path]) {
      const colour = channels(community(id).colour);
      for (let column = from; column <= to; column++) {
        const found = cell(node, column);
        const at = 4 * (row * columnCount + column);
        image.data.set(colour, at);
        image.data[at + 3] = found ? 255 * (found.active ? 1 : SILENT_OPACITY) : 0;
      }
    }
  });
  const canvas = html("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function startRaster(plot) {
  const order = rasterOrder();
  let [rows, image] = [[], null];
  view(["community", "node"], () => {
    rows = visibleRows(order, Math.floor(plot.clientHeight * devicePixelRatio));
    image = rasterImage(rows);
  });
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
    if (row >= 0)
      context.strokeRect(0.5, (row * height) / rows.length - 1, width - 1, height / rows.length + 2);
    show(byId("raster-overlay"), gapVeils(width));
    drawAxis(byId("raster-axis"));
  });
  const under = ({ x, y }) => [rows[clamp(Math.floor(y * rows.length), 0, rows.length - 1)], columnAt(x)];
  explain(plot, (place) => rows.length > 0 && describeNode(...under(place)));
  plot.onclick = (event) => {
    if (!rows.length) return;
    pickNode(...under(pointerIn(plot, event)));
    revealPanel();
  };
}

if (byId("raster") && nodes.sampled) startRaster(byId("raster"));
