// Small curves of the figures that each step records.

const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: value < 1 ? 2 : 3 });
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
    format: rounded,
    threshold: 1,
    about: "Above 1, groups stand out from chance.",
  },
  {
    key: "solver_residual",
    title: "Solver health",
    format: rounded,
    detail: (column) => data.curves.solver_status[column].join(", "),
    verdict: solverVerdict,
    about: "The error left in each step's calculation. Lower is better.",
  },
];

function solverVerdict() {
  const failed = data.curves.solver_status
    .slice(state.from, state.to + 1)
    .filter((statuses) => statuses.includes("unconverged"));
  return failed.length
    ? ["Check", `${counted(failed.length, "step")} did not converge`]
    : ["Good", "converged"];
}

function figure({ key, title, about, verdict, ...options }) {
  const values = data.curves[key];
  const known = values
    .slice(state.from, state.to + 1)
    .filter((value) => value !== null)
    .sort((a, b) => a - b);
  const caption = html("figcaption", {}, title);
  if (!known.length) return html("figure", {}, caption, html("p", {}, "Not recorded."));
  const [value, remark] = verdict?.() ?? [
    options.format(known[known.length >> 1]),
    columnCount > 1 && "typical",
  ];
  return html(
    "figure",
    {},
    caption,
    html("strong", {}, value, remark && html("small", {}, remark)),
    curve(values, { colour: "#2a74c0", span: state, ...options }),
    html("p", {}, about),
  );
}

if (byId("curves")) view(["from", "to"], () => show(byId("curves"), FIGURES.map(figure)));
