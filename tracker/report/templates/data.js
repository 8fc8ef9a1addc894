// The page's data, and the state that every view draws from.

const ARRAYS = { u1: Uint8Array, i1: Int8Array, u2: Uint16Array, i4: Int32Array };
const NONE = -1; // no community; in the alluvial, the band of folded communities
const UNKNOWN_CONFIDENCE = 101;
const ACTIVE = 128;

async function unpack({ dtype, packed }) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new ARRAYS[dtype](await new Response(stream).arrayBuffer());
}

const data = JSON.parse(document.getElementById("data").textContent);
const { columns, bands, nodes, sizes } = data;
await Promise.all(
  [bands, nodes, sizes].flatMap((part) =>
    Object.keys(part)
      .filter((key) => part[key]?.packed)
      .map(async (key) => (part[key] = await unpack(part[key]))),
  ),
);

const columnCount = columns.labels.length;
const lastColumn = columnCount - 1;
const range = (start, stop) => Array.from({ length: Math.max(stop - start, 0) }, (_, i) => start + i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const communities = new Map(data.communities.map((listed) => [listed.id, { ...listed, rows: [] }]));
sizes.community.forEach((id, row) => communities.get(id).rows.push(row));
const bandOf = new Map(bands.communities.map((id, band) => [id, band]));

function community(id) {
  if (communities.has(id)) return communities.get(id);
  const name = id === NONE ? "No community" : `Community ${id}`;
  return { id, name, short: name, colour: data.otherColour, core: [], rows: [] };
}

/** A community's `size`, `joined` or `left` in each column. */
function series(id, figure) {
  const values = new Array(columnCount).fill(0);
  for (const row of community(id).rows) values[sizes.column[row]] = sizes[figure][row];
  return values;
}

const firstRun = new Uint32Array(nodes.count + 1);
nodes.runCounts.forEach((count, node) => (firstRun[node + 1] = firstRun[node] + count));

/** A node's unbroken stays, each in one community or in none. */
function stays(node) {
  return range(firstRun[node], firstRun[node + 1]).map((run) => ({
    id: nodes.runCommunities[run],
    from: nodes.runColumns[run],
    to: run + 1 < firstRun[node + 1] ? nodes.runColumns[run + 1] - 1 : lastColumn,
    confidence: nodes.runConfidences[run],
  }));
}

function communityAt(node, column) {
  let id = NONE;
  for (let run = firstRun[node]; run < firstRun[node + 1] && nodes.runColumns[run] <= column; run++) {
    id = nodes.runCommunities[run];
  }
  return id;
}

/** A sampled node in one column, or null where it is absent. */
function cell(node, column) {
  const value = nodes.cells[node * columnCount + column];
  return value ? { active: value >= ACTIVE, confidence: (value % ACTIVE) - 1 } : null;
}

const nodeName = (node) => (nodes.ids ? nodes.names?.[node] || nodes.ids[node] : "A node");

// `from` and `to` are the columns zoomed to, and `moment` the one on the map.
const state = { from: 0, to: lastColumn, moment: lastColumn, community: null, node: null };
const views = [];

/** Draw a view at the start, on a change of width, and whenever one of `keys` changes in the state. */
function view(keys, draw) {
  views.push({ keys, draw });
}

function update(changes) {
  Object.assign(state, changes);
  for (const { keys, draw } of views) if (keys.some((key) => key in changes)) draw();
}
