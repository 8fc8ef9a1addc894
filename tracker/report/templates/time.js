// The time axis, and curves along it.

const whole = { from: 0, to: lastColumn };

/** From a place on the whole axis to its share of the columns in `span`. */
function scaleOf(span) {
  const start = columns.starts[span.from];
  const extent = columns.ends[span.to] - start;
  return Object.assign((x) => (x - start) / extent, { start, extent });
}

function columnAt(share, span = state) {
  const { start, extent } = scaleOf(span);
  const x = start + share * extent;
  let column = span.from;
  while (column < span.to && x > (columns.ends[column] + columns.starts[column + 1]) / 2) column++;
  return column;
}

const middleOf = (column) => (columns.starts[column] + columns.ends[column]) / 2;
const period = (from, to) =>
  from === to ? columns.labels[from] : `${columns.labels[from]} – ${columns.labels[to]}`;

/** The least round ticks that have `room` between them: every hour, or else every second hour, and so on. */
function roundTicks(shown, place, room) {
  let ticks = shown;
  for (let roundness = 1; ; roundness++) {
    const spacings = ticks
      .slice(1)
      .map((column, i) => place(column) - place(ticks[i]))
      .sort((a, b) => a - b);
    const rounder = shown.filter((column) => columns.ticks[column][2] >= roundness);
    if (rounder.length < 3 || spacings[spacings.length >> 2] >= room) return ticks;
    ticks = rounder;
  }
}

function drawAxis(axis) {
  const width = axis.clientWidth;
  const scale = scaleOf(state);
  const shown = range(state.from, state.to + 1);
  const place = (column) => scale(columns.centredTicks ? middleOf(column) : columns.starts[column]) * width;
  const room = Math.max(...shown.map((column) => textWidth(columns.ticks[column][0], 11.5))) + 16;
  const parts = [];
  const write = (tag, text, x, after) => {
    const length = textWidth(text, 11.5);
    const left = clamp(x - length / 2, 0, width - length);
    if (left < after) return null;
    parts.push(html(tag, { style: `left:${left}px` }, text));
    return left + length + 6;
  };
  let [next, minorEnd, majorEnd, major, last] = [0, 0, 0, "", ""];
  for (
    let rest = roundTicks(shown, place, room);
    rest.length;
    rest = rest.filter((column) => place(column) >= next)
  ) {
    const [column] = rest;
    const [minor, above] = columns.ticks[column];
    const x = place(column);
    next = x + room;
    const end = minor + above === last ? null : write("span", minor, x, minorEnd);
    if (end === null) continue;
    [minorEnd, last] = [end, minor + above];
    parts.push(html("i", { style: `left:${x}px` }));
    const majorEnds = above === major ? null : write("b", above, x, majorEnd);
    if (majorEnds !== null) [major, majorEnd] = [above, majorEnds];
  }
  show(axis, parts);
}

function gapVeils(width) {
  const scale = scaleOf(state);
  return columns.gaps
    .filter(([column]) => column >= state.from && column < state.to)
    .map(([column, length]) => {
      const left = scale(columns.ends[column]) * width;
      const room = scale(columns.starts[column + 1]) * width - left;
      const caption = room > textWidth(length, 12) + 4 && html("span", {}, "quiet for", html("br"), length);
      return html("div", { class: "gap", style: `left:${left}px;width:${room}px` }, room > 52 && caption);
    });
}

const gapAfter = new Set(columns.gaps.map(([column]) => column));

/** An area chart of one value for each column. It breaks at nulls and in quiet periods. */
function spark(values, { colour, top, span = whole, threshold = null, bridge = false }) {
  const scale = scaleOf(span);
  const y = (value) => (100 - (97 * value) / (top || 1)).toFixed(1);
  const x = (place) => (scale(place) * 1000).toFixed(1);
  const runs = [];
  for (const column of range(span.from, span.to + 1)) {
    if (values[column] === null) continue;
    const joins = column > span.from && values[column - 1] !== null && (bridge || !gapAfter.has(column - 1));
    if (joins) runs.at(-1).push(column);
    else runs.push([column]);
  }
  let [line, area] = ["", ""];
  for (const run of runs) {
    const [left, right] = [x(columns.starts[run[0]]), x(columns.ends[run.at(-1)])];
    const points = run.map((column) => `L${x(middleOf(column))} ${y(values[column])}`).join("");
    const edge = `M${left} ${y(values[run[0]])}${points}H${right}`;
    line += edge;
    area += `${edge}V100H${left}Z`;
  }
  return svg(
    "svg",
    { class: "spark", viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true },
    svg("path", { d: area, fill: colour, "fill-opacity": 0.16 }),
    svg("path", { d: line, fill: "none", stroke: colour, "stroke-width": 1.5 }),
    threshold !== null &&
      svg("path", { d: `M0 ${y(threshold)}H1000`, stroke: "#1c1b19", "stroke-dasharray": "2 4" }),
  );
}

/** A spark with its scale, its first and last times, and a value under the pointer. */
function curve(values, { format, span = whole, detail = () => "", ...options }) {
  if (columnCount < 2) return null;
  const known = values.slice(span.from, span.to + 1).filter((value) => value !== null);
  const top = options.top ?? Math.max(0, options.threshold ?? 0, ...known);
  const chart = html(
    "div",
    { class: "curve" },
    html("small", {}, format(top)),
    spark(values, { ...options, span, top }),
  );
  explain(chart, ({ x }) => {
    const column = columnAt(x, span);
    return values[column] === null ? null : [format(values[column]), detail(column), columns.labels[column]];
  });
  const ends = [...new Set([span.from, span.to])].map((column) => html("span", {}, columns.labels[column]));
  return [chart, html("div", { class: "ends" }, ends)];
}
