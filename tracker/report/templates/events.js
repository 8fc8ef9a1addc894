// The table of events, which sorts, filters and follows the zoom.

const EVENT_ROWS = 10;
const SORT_KEYS = {
  step: (event) => event.step,
  kind: (event) => event.kind,
  text: (event) => event.text,
  moved: (event) => event.moved,
  size: (event) => event.sizes[1],
};

function eventRow(event) {
  return html(
    "tr",
    {},
    html("td", {}, event.when),
    html("td", { class: "wide" }, html("span", { class: "kind" }, glyph(event.kind), event.kind)),
    html("td", {}, spoken(event.told)),
    html("td", { class: "number" }, number(event.moved)),
    html("td", { class: "number wide" }, event.sizes.map(number).join(" → ")),
  );
}

function startEvents(card) {
  const events = data.events.map((event) => ({ ...event, text: plainly(event.told) }));
  const [filter, more] = [byId("event-filter"), byId("event-more")];
  const headers = [...card.querySelectorAll("th")];
  const table = { kind: null, sort: "step", direction: 1, limit: EVENT_ROWS };
  const words = new Intl.Collator("en", { numeric: true });

  const draw = () => {
    const query = folded(filter.value.trim());
    const inRange = events.filter(({ column }) => column >= state.from && column <= state.to);
    const key = SORT_KEYS[table.sort];
    const compare = (a, b) => (typeof a === "string" ? words.compare(a, b) : a - b);
    const rows = inRange
      .filter(({ kind }) => table.kind === null || kind === table.kind)
      .filter(({ text, kind, when }) => !query || folded(`${when} ${kind} ${text}`).includes(query))
      .sort((a, b) => table.direction * compare(key(a), key(b)));
    show(byId("event-rows"), rows.slice(0, table.limit).map(eventRow));
    const all = counted(events.length, "event");
    const zoomed = inRange.length < events.length ? `, in ${period(state.from, state.to)}` : "";
    byId("event-count").textContent =
      rows.length < events.length ? `${number(rows.length)} of ${all}${zoomed}` : all;
    more.hidden = rows.length <= table.limit;
    more.textContent = `${number(rows.length - table.limit)} more`;
    for (const button of byId("event-kinds").children) button.ariaPressed = button.value === table.kind;
    for (const header of headers) {
      header.ariaSort =
        header.dataset.sort !== table.sort ? null : table.direction > 0 ? "ascending" : "descending";
    }
  };
  const change = (changes) => draw(Object.assign(table, changes));

  const kinds = [...new Set(events.map(({ kind }) => kind))].sort();
  const toggle = (kind) => () => change({ kind: table.kind === kind ? null : kind });
  show(
    byId("event-kinds"),
    kinds.map((kind) => html("button", { class: "action", value: kind, onclick: toggle(kind) }, kind)),
  );
  for (const header of headers) {
    const { sort } = header.dataset;
    const usual = header.classList.contains("number") ? -1 : 1;
    header.onclick = () => change({ sort, direction: table.sort === sort ? -table.direction : usual });
  }
  filter.oninput = draw;
  more.onclick = () => change({ limit: table.limit + 100 });
  view(["from", "to"], draw);
}

if (byId("events")) startEvents(byId("events"));
