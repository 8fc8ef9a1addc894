// Small curves of the figures that each step records.

const FIGURES = [
  { key: "edges", title: "Activity", format: number, about: "Edges in each step." },
  { key: "communities", title: "Communities", format: number, about: "How many there were." },
  {
    key: "turnover",
    title: "Turnover",
    format: (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`,
    about: "The share of nodes that changed community.",
  },
  {
    key: "signal",
    title: "Signal strength",
    format: (signal) => signal.toFixed(2),
    threshold: 1,
    about: "Above 1, groups stand out from chance.",
  },
  {
    key: "solver_residual",
    title: "Solver health",
    format: (error) => (error ? error.toExponential(1) : "0"),
    detail: (column) => data.curves.solver_status[column].join(", "),
    worst: true,
    about: "The error left in each step's calculation. Lower is better.",
  },
];

function figure({ key, title, about, worst, ...options }) {
  const values = data.curves[key];
  const known = values.slice(state.from, state.to + 1).filter((value) => value !== null).sort((a, b) => a - b);
  const caption = html("figcaption", {}, title);
  if (!known.length) return html("figure", {}, caption, html("p", {}, "Not recorded."));
  const value = worst ? known.at(-1) : known[known.length >> 1];
  return html(
    "figure",
    {},
    caption,
    html("strong", {}, options.format(value), columnCount > 1 && html("small", {}, worst ? "at worst" : "typical")),
    curve(values, { colour: "#2a74c0", span: state, ...options }),
    html("p", {}, about),
  );
}

if (byId("curves")) view(["from", "to"], () => show(byId("curves"), FIGURES.map(figure)));
