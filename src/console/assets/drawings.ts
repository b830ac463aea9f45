/** The look of the charts and the map. */
export const DRAWINGS_CSS = /* css */ `
.applied { --ink: light-dark(#3f9d74, #3fa87b); }
.unchanged { --ink: light-dark(#a5d4bf, #2b6450); }
.stale { --ink: light-dark(#9b87d8, #8f7bd0); }
.duplicate { --ink: light-dark(#6c9fe6, #5b8fd9); }
.ignored, .skipped, .pending { --ink: light-dark(#b4bbc6, #5d6675); }
.rejected { --ink: light-dark(#dc4a52, #ee6a70); }
.waiting { --ink: light-dark(#e6ae45, #d9a441); }
.source-lag { --ink: light-dark(#2f6fe0, #6ea3f7); }
.delivery-lag { --ink: light-dark(#cf7f1b, #e3a24c); }

.chart { display: grid; gap: 8px; padding: 20px 16px 12px; }
.plot { width: calc(100% - 46px); height: 140px; margin: 0 0 20px 46px; overflow: visible; }
.plot svg { overflow: visible; }
.plot text { fill: var(--muted); font-size: 0.6875rem; }
.plot line { stroke: var(--line); shape-rendering: crispEdges; }
.plot rect { fill: var(--ink); }
.plot .step { fill: transparent; }
.plot .step:hover { fill: color-mix(in srgb, var(--text) 8%, transparent); }
.plot polyline { fill: none; stroke: var(--ink); stroke-width: 1.75; stroke-linejoin: round; vector-effect: non-scaling-stroke; }

.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; color: var(--muted); font-size: 0.75rem; }
.legend strong { color: var(--text); }
.legend li::before { display: inline-block; width: 8px; height: 8px; margin-right: 5px; border-radius: 2px; background: var(--ink); content: ""; }

.map { display: grid; grid-template-columns: 1fr 12% auto 12% 1fr; padding: 20px; }
.map ul { display: grid; grid-auto-rows: 1fr; }
.map li { display: grid; align-content: center; padding: 6px 0; }
.map svg { width: 100%; height: 0; min-height: 100%; overflow: visible; }
.map path { fill: none; stroke: var(--line-strong); stroke-width: 1.5; vector-effect: non-scaling-stroke; }
.map path.replies { stroke: var(--accent); stroke-dasharray: 4 3; }
.middle { position: relative; display: grid; padding: 28px 0; }
.middle .replies { position: absolute; inset: auto 0 -1px; border-bottom: 1.5px dashed var(--accent); text-align: center; }
.node { display: grid; gap: 2px; padding: 10px 14px; border: 1px solid var(--line-strong); border-radius: var(--radius); }
.node small a { text-decoration: underline; text-underline-offset: 2px; }
.hub { align-self: center; background: var(--sunken); text-align: center; }

@media (max-width: 700px) {
  .map { grid-template-columns: minmax(0, 1fr); gap: 8px; padding: 10px 14px; }
  .map svg, .middle .replies { display: none; }
  .middle { padding: 0; }
  .hub { justify-self: center; }
}
`;
