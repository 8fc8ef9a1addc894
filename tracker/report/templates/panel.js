// Beside the alluvial: the list of communities, one community, or one node.

const NAMES_SHOWN = 6;
const section = (title, ...content) => content.flat().some(Boolean) && [html("h4", {}, title), content];
const line = (left, right) =>
  html("div", { class: "line" }, html("span", {}, left), html("small", {}, right));
const back = () =>
  html(
    "button",
    { class: "back", onclick: () => update({ community: null, node: null }) },
    "← All communities",
  );

function listing() {
  const entries = data.communities.map(({ id }) => ({ ...community(id), size: series(id, "size") }));
  const entry = ({ id, name, colour, core, peak, size }) =>
    html(
      "button",
      { class: "entry", "data-select": id },
      swatch(id),
      html(
        "span",
        {},
        html("b", {}, name),
        core.length && html("small", {}, core.slice(0, 4).map(nodeName).join(", ")),
      ),
      columnCount > 1 &&
        spark(
          size.map((value) => value || null),
          { colour, top: peak, bridge: true },
        ),
      html("span", {}, number(size[lastColumn] || peak)),
    );
  const living = entries
    .filter(({ size }) => size[lastColumn])
    .sort((a, b) => b.size[lastColumn] - a.size[lastColumn]);
  const gone = entries.filter(({ size }) => !size[lastColumn]);
  const first = innerWidth > 900 ? 30 : 8;
  return [
    living.length &&
      section(columnCount > 1 ? "At the end, by size" : "By size", unfolding(living, first, entry)),
    gone.length && section("Gone, with their largest size", unfolding(gone, first / 2, entry)),
  ];
}

/** Communities that gave `id` members by a split or merge, and those that it gave members to. */
function relatives(id) {
  const [ancestors, heirs] = [[], []];
  for (const event of data.events.toSorted((a, b) => a.step - b.step)) {
    if (event.kind !== "split" && event.kind !== "merge") continue;
    const own = event.community === id;
    const kin = own ? event.others : event.others.includes(id) ? [event.community] : [];
    const [list, verb] =
      event.kind === "split"
        ? own
          ? [heirs, "gave rise to "]
          : [ancestors, "split from "]
        : own
          ? [ancestors, "absorbed "]
          : [heirs, "merged into "];
    list.push(...kin.map((other) => line([verb, chip(other)], event.when)));
  }
  return [ancestors, heirs];
}

/** For each column, the searchable nodes that joined `id` and those that left it. */
function movers(id) {
  const found = range(0, columnCount).map(() => ({ joined: [], left: [] }));
  for (let node = 0; node < nodes.count; node++) {
    for (let run = firstRun[node]; run < firstRun[node + 1]; run++) {
      if (nodes.runCommunities[run] !== id) continue;
      found[nodes.runColumns[run]].joined.push(node);
      if (run + 1 < firstRun[node + 1]) found[nodes.runColumns[run + 1]].left.push(node);
    }
  }
  return found;
}

function people(caption, members, total) {
  const row = html("div", { class: "people" });
  const grow = (count) => {
    const rest = total - Math.min(count, members.length);
    const more =
      count < members.length
        ? html("button", { class: "quiet", onclick: () => grow(count + 200) }, `and ${number(rest)} more`)
        : members.length && rest > 0 && html("small", {}, `and ${number(rest)} more`);
    show(row, caption && html("span", {}, caption), members.slice(0, count).map(person), more);
  };
  grow(caption ? NAMES_SHOWN : total);
  return total > 0 && row;
}

function comingsAndGoings(id) {
  const counts = { joined: series(id, "joined"), left: series(id, "left") };
  const named = nodes.ids && movers(id);
  const busy = range(state.from, state.to + 1).filter(
    (column) => counts.joined[column] + counts.left[column],
  );
  const record = (column) =>
    html(
      "div",
      { class: "record" },
      html("small", {}, columns.labels[column]),
      Object.entries(counts).map(([verb, count]) =>
        people(`${number(count[column])} ${verb}`, named ? named[column][verb] : [], count[column]),
      ),
    );
  return busy.length
    ? unfolding(busy.reverse(), 6, record)
    : html("p", { class: "quiet" }, "Nobody in this period.");
}

function communityDetails(id) {
  const { name, attribute, colour, core, peak, life } = community(id);
  const title = [back(), html("h3", { class: "chip" }, swatch(id), name)];
  if (!life)
    return [title, html("p", { class: "quiet" }, "This community is too small to be among those listed.")];
  const size = series(id, "size");
  const now = size[lastColumn]
    ? `${counted(size[lastColumn], "member")}${columnCount > 1 ? " at the end" : ""}`
    : "Gone";
  const [ancestors, heirs] = relatives(id).map((kin) =>
    kin.length ? unfolding(kin, 4, (row) => row) : null,
  );
  const none = (text) => columnCount > 1 && html("p", { class: "quiet" }, text);
  return [
    title,
    html("p", {}, size[lastColumn] === peak ? `${now}.` : `${now}; ${number(peak)} at its largest.`),
    html("p", { class: "quiet" }, [...new Set(life)].join(" – ")),
    attribute && html("p", { class: "quiet" }, `Community ${id}, named after its members' ${attribute}.`),
    section("Size", curve(size, { colour, format: (value) => counted(value, "member") })),
    section("Ancestors", ancestors ?? none("None: it came from no split or merge.")),
    section("Heirs", heirs ?? none("None: it gave rise to no other.")),
    section("Core members", people("", core, core.length)),
    columnCount > 1 && section("Who joined and left", comingsAndGoings(id)),
  ];
}

function nodeDetails(node) {
  const path = stays(node).filter(({ id }) => id !== NONE);
  const sampled = node < nodes.sampled;
  const confidence = new Array(columnCount).fill(null);
  for (const stay of path) {
    for (const column of range(stay.from, stay.to + 1)) {
      const value = sampled ? cell(node, column)?.confidence : stay.confidence;
      if (value < UNKNOWN_CONFIDENCE) confidence[column] = value;
    }
  }
  const strip = path.map(({ id, from, to }) => {
    const [left, right] = [columns.starts[from], columns.ends[to]];
    return html("i", {
      style: `left:${left * 100}%;width:${(right - left) * 100}%;background:${community(id).colour}`,
    });
  });
  const stay = ({ id, from, to }) => {
    const known = confidence.slice(from, to + 1).filter((value) => value !== null);
    const mean = known.length && sureness(Math.round(known.reduce((a, b) => a + b) / known.length));
    return html("div", { class: "record" }, line(chip(id), mean), html("small", {}, period(from, to)));
  };
  const facts = [
    ["id", nodes.names?.[node] && nodes.ids[node]],
    ...nodes.attributes.map(([key, values]) => [key, values[node]]),
  ];
  return [
    back(),
    html("h3", {}, nodeName(node)),
    html(
      "p",
      { class: "quiet" },
      facts
        .filter(([, value]) => value)
        .map((fact) => fact.join(": "))
        .join(" · "),
    ),
    path.length
      ? section("Path", html("div", { class: "strip" }, strip), unfolding(path, 5, stay))
      : section("Path", html("p", {}, "In no community at any step drawn.")),
    confidence.some((value) => value !== null) &&
      section("Confidence", curve(confidence, { colour: "#57534c", top: 100, format: sureness })),
    !sampled &&
      html(
        "p",
        { class: "note" },
        "This node is outside the sample, so its confidence is the mean for each community.",
      ),
  ];
}

function drawPanel() {
  if (state.node !== null) show(byId("panel"), nodeDetails(state.node));
  else show(byId("panel"), state.community === null ? listing() : communityDetails(state.community));
  byId("panel").scrollTop = 0;
}

if (byId("panel")) {
  let drawn = null;
  view(["community", "node", "from", "to"], () => {
    // Only a community's details follow the zoom, and a new width changes nothing here.
    const subject = [state.node, state.community, state.community !== null && [state.from, state.to]].join();
    if (subject !== drawn) drawPanel();
    drawn = subject;
  });
}
