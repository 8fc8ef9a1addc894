// Finding a node by its id or name.

const MAX_MATCHES = 8;
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

function startSearch(input, list) {
  let texts = null;
  const find = (query) => {
    texts ??= [nodes.ids, nodes.names ?? []].map((column) => column.map(folded));
    const wanted = folded(query);
    const [exact, equal, starting, containing] = [[], [], [], []];
    texts.forEach((column) =>
      column.forEach((text, node) => {
        if (text === wanted) (nodes.ids[node] === query ? exact : equal).push(node);
        else if (text.startsWith(wanted)) starting.push(node);
        else if (text.includes(wanted)) containing.push(node);
      }),
    );
    return [...new Set([exact, equal, starting, containing].flatMap((found) => found.slice(0, MAX_MATCHES)))];
  };
  const match = (node) =>
    html(
      "button",
      { "data-node": node },
      nodeName(node),
      nodes.names?.[node] && html("small", {}, ` ${nodes.ids[node]}`),
    );
  const nothing =
    nodes.count < data.allNodes
      ? `No match among the ${number(nodes.count)} most active nodes.`
      : "No such node.";

  input.oninput = input.onfocus = () => {
    const query = input.value.trim();
    list.hidden = !query;
    if (!query) return;
    const found = find(query).slice(0, MAX_MATCHES);
    show(list, found.length ? found.map(match) : html("p", { class: "quiet" }, nothing));
  };
  input.parentElement.onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || list.hidden) return;
    if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (move) stops[stops.indexOf(event.target) + move]?.focus();
    else return;
    event.preventDefault();
  };
  addEventListener("click", (event) => event.target !== input && (list.hidden = true));
}

if (byId("search") && nodes.ids) startSearch(byId("search"), byId("matches"));
