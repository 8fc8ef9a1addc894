// Small pieces that the views are built from. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sureness = (confidence) => (confidence === UNKNOWN_CONFIDENCE ? "" : `${confidence}% sure`);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(parent, ...children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

const glyph = (kind) =>
  svg(
    "svg",
    { class: "glyph", viewBox: "0 0 20 20", "aria-hidden": true },
    svg("use", { href: `#glyph-${kind}` }),
  );
const swatch = (id) => html("i", { style: `background:${community(id).colour}` });
const chip = (id) =>
  html("button", { class: "chip", "data-select": id }, swatch(id), html("bdi", {}, community(id).short));
const person = (node) => html("button", { class: "person", "data-node": node }, nodeName(node));
const tersely = (id) => community(id).short.replace(/^Community (?=\d+$)/, "#");
const spoken = (parts) => parts.map((part) => (typeof part === "string" ? part : chip(part)));
const plainly = (parts) =>
  parts.map((part) => (typeof part === "string" ? part : community(part).short)).join("");

const ruler = document.createElement("canvas").getContext("2d");
const typeface = getComputedStyle(document.body).fontFamily;
const RULER_PIXELS = 12;
ruler.font = `600 ${RULER_PIXELS}px ${typeface}`;
const measured = new Map();

function textWidth(text, pixels) {
  if (!measured.has(text)) measured.set(text, ruler.measureText(text).width);
  return (measured.get(text) * pixels) / RULER_PIXELS;
}

/** A canvas's context, sharp on dense screens and measured in CSS pixels. */
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

/** Where the pointer is in `element`, from 0 to 1 each way. */
function pointerIn(element, event) {
  const box = element.getBoundingClientRect();
  return { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height };
}

/** Show the lines that `describe` gives for the pointer's place in `element`, if it gives any. */
function explain(element, describe) {
  const tip = byId("tip");
  element.addEventListener("pointermove", (event) => {
    const lines = describe(pointerIn(element, event), event);
    tip.hidden = !lines;
    if (!lines) return;
    show(
      tip,
      lines.filter(Boolean).map((line) => html("div", {}, line)),
    );
    tip.style.left = `${clamp(event.clientX + 14, 4, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 4)}px`;
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}

function describeNode(node, column) {
  const found = cell(node, column);
  if (!found) return null;
  const id = communityAt(node, column);
  const facts = [community(id).short, id !== NONE && sureness(found.confidence), !found.active && "silent"];
  return [nodeName(node), facts.filter(Boolean).join(" · "), columns.labels[column]];
}

/** Pick a node by clicking it in a chart; an anonymised page picks its community. */
function pickNode(node, column) {
  if (nodes.ids) update({ node, community: null });
  else if (communityAt(node, column) !== NONE) update({ community: communityAt(node, column) });
}

/** A list that shows `first` of its items, and more on request. */
function unfolding(items, first, render) {
  const list = html("div");
  const grow = (count) => {
    const rest = items.length - count;
    const more = html(
      "button",
      { class: "action", onclick: () => grow(count + 100) },
      `${number(rest)} more`,
    );
    show(list, items.slice(0, count).map(render), rest > 0 && more);
  };
  grow(items.length <= first + 2 ? items.length : first);
  return list;
}
