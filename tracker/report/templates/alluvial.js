// The alluvial's shapes are already in the page. This zooms them, labels them and answers the pointer.

const [BOX_WIDTH, BOX_HEIGHT] = data.box;
const MARK_ROOM = 21; // pixels between the centres of two event marks
const MAX_MARKS = 40;
const LABEL_SIZES = [12.5, 11, 9.5];
const WORDY_BANDS = 14;
const DRAG = 8; // pixels that tell a drag from a click

const bandTop = (band, column) => bands.tops[band * columnCount + column] / BOX_HEIGHT;
const bandHeight = (band, column) => bands.heights[band * columnCount + column] / BOX_HEIGHT;
const bandSize = (band, column) => bands.sizes[band * columnCount + column];
const bandName = (id) =>
  id === NONE ? `${number(bands.folded)} other${bands.folded > 1 ? "s" : ""}` : community(id).name;
const drawnAs = (id) => (bandOf.has(id) ? id : NONE);

/** The ids of the bands to keep bright, or null for all. */
function focus() {
  if (state.community !== null) return new Set([drawnAs(state.community)]);
  if (state.node === null) return null;
  return new Set(
    stays(state.node)
      .filter(({ id }) => id !== NONE)
      .map(({ id }) => drawnAs(id)),
  );
}

function placeMarks(width, height) {
  const scale = scaleOf(state);
  const marks = [];
  for (const event of data.events) {
    if (!event.mark || event.column < state.from || event.column > state.to) continue;
    const x = clamp(scale(event.mark[0]) * width, 9, width - 9);
    const y = event.mark[1] * height;
    if (marks.every((other) => Math.hypot(other.x - x, other.y - y) >= MARK_ROOM))
      marks.push({ x, y, event });
    if (marks.length >= Math.min(MAX_MARKS, width / 25)) break;
  }
  return marks;
}

/** The height at which a label fits from `x` on: where its band runs level and thick, clear of gaps. */
function fitLabel(band, first, x, text, pixels, { scale, width, height }) {
  const right = x + textWidth(text, pixels);
  let [top, bottom] = [0, right > width ? 0 : 1];
  for (let column = first; column <= state.to; column++) {
    top = Math.max(top, bandTop(band, column));
    bottom = Math.min(bottom, bandTop(band, column) + bandHeight(band, column));
    const [end, next] = [columns.ends[column], columns.starts[column + 1]].map(
      (place) => scale(place) * width,
    );
    if (end >= right) break;
    if (next - end > 3) bottom = 0;
  }
  return (bottom - top) * height >= pixels - 1
    ? { x, y: ((top + bottom) / 2) * height, right, text, pixels }
    : null;
}

/** The first place where one of a band's names fits, clear of marks. */
function placeLabel(band, texts, frame, marks) {
  const clear = ({ x, y, right }) =>
    !marks.some((mark) => Math.abs(mark.y - y) < 14 && mark.x > x - 12 && mark.x < right + 12);
  for (let first = state.from; first <= state.to; first++) {
    if (bandHeight(band, first) * frame.height < LABEL_SIZES.at(-1) - 1) continue;
    const start = Math.max(frame.scale(columns.lefts[first]) * frame.width, 0);
    for (const text of texts) {
      for (const pixels of LABEL_SIZES) {
        for (const indent of [8, 15]) {
          const spot = fitLabel(band, first, start + indent, text, pixels, frame);
          if (spot && clear(spot)) return spot;
        }
      }
    }
  }
  return null;
}

/** With one step, a band has room to say who is in it. Longest first. */
function portraits(id, band) {
  const sized = `${bandName(id)} · ${counted(bandSize(band, 0), "member")}`;
  const core = community(id).core.map(nodeName);
  const some = (count) =>
    `${sized}: ${core.slice(0, count).join(", ")}${count < bandSize(band, 0) ? "…" : ""}`;
  return [...[5, 2].filter((count) => count <= core.length).map(some), sized];
}

function trail(node) {
  let [path, previous] = ["", null];
  for (const column of range(0, columnCount)) {
    const id = communityAt(node, column);
    const band = bandOf.get(drawnAs(id));
    if (id === NONE || band === undefined) {
      previous = null;
      continue;
    }
    const y = (bandTop(band, column) + bandHeight(band, column) / 2) * BOX_HEIGHT;
    const [left, right] = [columns.lefts[column] * BOX_WIDTH, columns.rights[column] * BOX_WIDTH];
    const middle = previous && (previous.right + left) / 2;
    path += `${previous ? `C${middle} ${previous.y} ${middle} ${y} ` : "M"}${left} ${y}H${right}`;
    previous = { right, y };
  }
  return path;
}

function drawAlluvial() {
  const { clientWidth: width, clientHeight: height } = byId("alluvial");
  const { start, extent } = scaleOf(state);
  const bright = focus();
  const dim = (...ids) => bright !== null && !ids.some((id) => bright.has(Number(id)));
  byId("flows").setAttribute("viewBox", `${start * BOX_WIDTH} 0 ${extent * BOX_WIDTH} ${BOX_HEIGHT}`);
  const lit = [...byId("shapes").querySelectorAll("path")].filter(
    ({ dataset: { community: own, from, to } }) =>
      own === undefined ? state.node === null && !dim(from, to) : !dim(own),
  );
  byId("veil").classList.toggle("drawn", bright !== null);
  show(byId("spotlight"), bright !== null && lit.map((shape) => shape.cloneNode()));
  const path = state.node === null ? "" : trail(state.node);
  for (const id of ["trail", "trail-edge"]) byId(id).setAttribute("d", path);

  byId("alluvial").classList.toggle("trailed", path !== "");
  const marks = placeMarks(width, height);
  const labels = bands.communities.map((id, band) => {
    // Among many bands, the word "Community" on each would only be clutter.
    const brief = id === NONE ? "other" : tersely(id);
    const texts =
      bands.communities.length > WORDY_BANDS && brief.startsWith("#") ? [brief] : [bandName(id), brief];
    if (columnCount === 1)
      texts.unshift(...portraits(id, band).filter((text) => textWidth(text, LABEL_SIZES[0]) < width - 16));
    const spot = placeLabel(band, texts, { scale: scaleOf(state), width, height }, marks);
    if (!spot) return null;
    const style = `left:${spot.x}px;top:${spot.y}px;font-size:${spot.pixels}px;color:${bands.inks[band]};--band:${community(id).colour}`;
    return html("span", { class: dim(id) ? "label dim" : "label", style }, spot.text);
  });
  const buttons = marks.map(({ x, y, event }) =>
    html(
      "button",
      {
        class: dim(event.community, ...event.others) ? "mark dim" : "mark",
        style: `left:${x}px;top:${y}px`,
        "aria-label": plainly(event.told),
        "data-when": event.when,
        "data-select": event.community,
      },
      glyph(event.kind),
    ),
  );
  show(byId("alluvial-overlay"), gapVeils(width), labels, buttons);
  drawAxis(byId("alluvial-axis"));
}

function describeShape({ x }, { target }) {
  const mark = target.closest(".mark");
  if (mark) return [mark.getAttribute("aria-label"), mark.dataset.when];
  const { start, extent } = scaleOf(state);
  const place = start + x * extent;
  const gap = columns.gaps.find(
    ([column]) => place > columns.ends[column] && place < columns.starts[column + 1],
  );
  if (gap) return [`Quiet for ${gap[1]}`, `until ${columns.labels[gap[0] + 1]}`];
  const { community: own, from, to, nodes: moved } = target.dataset;
  const short = (id) => (Number(id) === NONE ? "other" : community(Number(id)).short);
  if (moved) return [`${counted(Number(moved), "node")} moved`, `${short(from)} → ${short(to)}`];
  if (own === undefined) return null;
  const column = columnAt(x);
  return [
    bandName(Number(own)),
    counted(bandSize(bandOf.get(Number(own)), column), "member"),
    columns.labels[column],
  ];
}

/** A click picks a band, and a drag with the mouse zooms. */
function watchPointer(plot) {
  const brush = byId("brush");
  let [anchor, dragged] = [null, false];
  const swept = (event) => [anchor, clamp(pointerIn(plot, event).x, 0, 1)].sort((a, b) => a - b);
  plot.onpointerdown = (event) => {
    dragged = false;
    anchor = event.pointerType === "mouse" && event.button === 0 ? pointerIn(plot, event).x : null;
  };
  addEventListener("pointermove", (event) => {
    if (anchor === null) return;
    const [left, right] = swept(event);
    dragged ||= (right - left) * plot.clientWidth > DRAG;
    brush.hidden = !dragged;
    brush.style.cssText = `left:${left * 100}%;width:${(right - left) * 100}%`;
  });
  addEventListener("pointerup", (event) => {
    if (anchor !== null && dragged) {
      const [from, to] = swept(event).map((share) => columnAt(share));
      update({ from, to });
    }
    anchor = null;
    brush.hidden = true;
  });
  plot.onclick = ({ target }) => {
    if (dragged || target.closest(".mark")) return;
    const id = Number(target.dataset.community ?? target.dataset.to ?? NONE);
    update({ community: id === NONE || id === state.community ? null : id, node: null });
  };
  plot.ondblclick = () => update(whole);
  explain(plot, describeShape);
}

function startZoom() {
  const [from, to, reset] = ["zoom-from", "zoom-to", "zoom-reset"].map(byId);
  from.max = to.max = lastColumn;
  from.oninput = () => update({ from: Math.min(from.valueAsNumber, state.to) });
  to.oninput = () => update({ to: Math.max(to.valueAsNumber, state.from) });
  reset.onclick = () => update(whole);
  view(["from", "to"], () => {
    [from.value, to.value] = [state.from, state.to];
    from.style.zIndex = state.from > lastColumn / 2 ? 1 : 0; // where the handles meet, the one that can move is on top
    const share = (column) => `${(100 * column) / (lastColumn || 1)}%`;
    byId("range").style.cssText = `--from:${share(state.from)};--to:${share(state.to)}`;
    byId("zoom-label").value = period(state.from, state.to);
    reset.disabled = state.from === 0 && state.to === lastColumn;
  });
}

if (byId("alluvial")) {
  watchPointer(byId("alluvial"));
  startZoom();
  view(["from", "to", "community", "node"], drawAlluvial);
}
