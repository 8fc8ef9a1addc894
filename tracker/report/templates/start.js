// Clicks that any view can offer, and the first drawing.

function revealPanel() {
  const { top } = byId("panel").getBoundingClientRect();
  const stacked = innerWidth <= 900;
  if (top > 0 && top < innerHeight - 120) return;
  if (stacked) scrollBy({ top: top - innerHeight * 0.55, behavior: "smooth" });
  else byId("explorer").scrollIntoView({ behavior: "smooth" });
}

addEventListener("click", ({ target }) => {
  const { select, node } = target.closest?.("[data-select], [data-node]")?.dataset ?? {};
  if (!byId("panel") || (select ?? node) === undefined) return;
  update(
    node === undefined ? { community: Number(select), node: null } : { community: null, node: Number(node) },
  );
  revealPanel();
});
addEventListener("keydown", ({ key }) => key === "Escape" && update({ community: null, node: null }));
addEventListener("scroll", () => (byId("tip").hidden = true));

// A notebook may lay the page out while it is hidden, so the drawing waits for a width.
let drawnWidth = 0;
new ResizeObserver(() => {
  if (document.body.clientWidth === drawnWidth || !document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  setTimeout(() => {
    for (const { draw } of views) draw();
    document.body.dataset.ready = "true";
  });
}).observe(document.body);
