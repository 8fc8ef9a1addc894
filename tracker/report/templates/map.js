// The embedding at one step, with a slider through time.

const NO_POSITION = -128;
const GLIDE = 260; // milliseconds in which dots move to the next step's places
const MAP_LABELS = 14;

function dotsAt(column) {
  const cells = nodes.sampled * columnCount;
  return range(0, nodes.sampled).flatMap((node) => {
    const at = node * columnCount + column;
    if (nodes.places[at] === NO_POSITION) return [];
    const [x, y] = [nodes.places[at] / 127, nodes.places[cells + at] / 127];
    return { node, x, y, id: communityAt(node, column), active: nodes.cells[at] >= ACTIVE };
  });
}

/** The dot with the most of `dots` around it, judged on a few dozen of them. */
function heartOf(dots) {
  const some = dots.filter((_, i) => i % Math.ceil(dots.length / 60) === 0);
  const crowding = some.map((dot) =>
    some.reduce((sum, { x, y }) => sum + 1 / (0.05 + Math.hypot(x - dot.x, y - dot.y)), 0),
  );
  return some[crowding.indexOf(Math.max(...crowding))];
}

/** Name the largest communities above their densest spots, where names do not collide. */
function labelMap(context, dots, width) {
  const groups = new Map();
  for (const dot of dots) groups.get(dot.id)?.push(dot) ?? groups.set(dot.id, [dot]);
  const wanted = [...groups].filter(([id]) =>
    state.community === null ? id !== NONE && bandOf.has(id) : id === state.community,
  );
  const placed = [];
  Object.assign(context, {
    globalAlpha: 1,
    font: `600 11.5px ${typeface}`,
    textAlign: "center",
    lineWidth: 1.2,
  });
  for (const [id, members] of wanted.sort((a, b) => b[1].length - a[1].length).slice(0, MAP_LABELS)) {
    const { left, top } = heartOf(members);
    const half = textWidth(tersely(id), 11.5) / 2 + 5;
    const x = clamp(left, half, width - half);
    const free = (y) =>
      y > 13 &&
      !placed.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 19);
    const y = [top - 17, top + 25].find(free);
    if (y === undefined) continue;
    placed.push({ x, y, half });
    Object.assign(context, { fillStyle: "#fffffff0", strokeStyle: community(id).colour }).beginPath();
    context.roundRect(x - half, y - 12.5, 2 * half, 17, 5);
    context.fill();
    context.stroke();
    Object.assign(context, { fillStyle: "#1c1b19" }).fillText(tersely(id), x, y);
  }
}

function startMap(plot) {
  const [slider, play] = [byId("moment"), byId("play")];
  let [dots, frame, player] = [[], 0, null];

  const paint = () => {
    const { context, width, height } = surface(plot.querySelector("canvas"));
    const radius = clamp(60 / Math.sqrt(dots.length), 1.6, 4.5);
    for (const dot of dots) {
      dot.left = width / 2 + dot.x * Math.min(width / 2 - 14, height * 0.75);
      dot.top = height / 2 - dot.y * (height / 2 - 14);
      const bright = state.community === null || state.community === dot.id;
      context.globalAlpha = (bright ? 0.85 : 0.12) * (dot.active ? 1 : 0.45);
      context.fillStyle = community(dot.id).colour;
      context.beginPath();
      context.arc(dot.left, dot.top, radius, 0, 2 * Math.PI);
      context.fill();
    }
    labelMap(context, dots, width);
    const chosen = dots.find(({ node }) => node === state.node);
    if (!chosen) return;
    Object.assign(context, { lineWidth: 2, strokeStyle: "#1c1b19" }).beginPath();
    context.arc(chosen.left, chosen.top, radius + 4, 0, 2 * Math.PI);
    context.stroke();
  };

  view(["moment", "community", "node"], () => {
    slider.value = state.moment;
    byId("moment-label").value = columns.labels[state.moment];
    const before = new Map(dots.map((dot) => [dot.node, dot]));
    const targets = dotsAt(state.moment);
    const still = !before.size || matchMedia("(prefers-reduced-motion)").matches;
    const began = performance.now();
    const glide = () => {
      const left = still ? 0 : Math.max(1 - (performance.now() - began) / GLIDE, 0) ** 2;
      dots = targets.map((dot) => {
        const { x, y } = before.get(dot.node) ?? dot;
        return { ...dot, x: dot.x + (x - dot.x) * left, y: dot.y + (y - dot.y) * left };
      });
      paint();
      if (left > 0) frame = requestAnimationFrame(glide);
    };
    cancelAnimationFrame(frame);
    glide();
  });

  const stop = () => {
    clearInterval(player);
    [player, play.textContent] = [null, "Play"];
  };
  play.onclick = () => {
    if (player) return stop();
    if (state.moment >= state.to || state.moment < state.from) update({ moment: state.from });
    const advance = () => (state.moment < state.to ? update({ moment: state.moment + 1 }) : stop());
    [player, play.textContent] = [setInterval(advance, clamp(12000 / columnCount, 120, 600)), "Pause"];
  };
  slider.max = lastColumn;
  slider.oninput = () => {
    stop();
    update({ moment: slider.valueAsNumber });
  };

  const nearest = ({ x, y }) => {
    const [left, top] = [x * plot.clientWidth, y * plot.clientHeight];
    const distance = (dot) => Math.hypot(dot.left - left, dot.top - top);
    return dots.filter((dot) => distance(dot) < 12).sort((a, b) => distance(a) - distance(b))[0];
  };
  explain(plot, (place) => {
    const dot = nearest(place);
    return dot && describeNode(dot.node, state.moment);
  });
  plot.onclick = (event) => {
    const dot = nearest(pointerIn(plot, event));
    if (!dot) return;
    pickNode(dot.node, state.moment);
    revealPanel();
  };
}

if (byId("map")) startMap(byId("map"));
