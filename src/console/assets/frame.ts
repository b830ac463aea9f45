/** The layout of a page, on wide and narrow screens. */
export const FRAME_CSS = /* css */ `
.frame {
  display: grid;
  grid-template: "brand search" auto "nav main" 1fr "operator main" auto / 196px minmax(0, 1fr);
  min-height: 100vh;
  background: linear-gradient(to right, var(--surface) 195px, var(--line) 0 196px, transparent 0);
}
.frame > header { display: contents; }
.skip:focus { position: fixed; z-index: 1; inset: 8px auto auto 8px; }

.brand {
  display: flex;
  align-items: center;
  gap: 8px;
  color: var(--text);
  font-size: 1rem;
  font-weight: 600;
}
.frame .brand { grid-area: brand; padding: 0 20px; }

.sections { grid-area: nav; padding: 8px 10px; }
.sections ul { position: sticky; top: 8px; display: grid; gap: 2px; }
.sections a { display: block; padding: 6px 10px; border-radius: 6px; color: var(--muted); white-space: nowrap; }
.sections a:hover { color: var(--text); text-decoration: none; }
.sections a[aria-current] { background: var(--sunken); color: var(--text); font-weight: 600; }

.operator {
  position: sticky;
  bottom: 0;
  display: flex;
  grid-area: operator;
  align-items: center;
  justify-content: space-between;
  gap: 8px;
  padding: 12px 12px 12px 20px;
}
.operator small { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.search { grid-area: search; padding: 10px 28px; border-bottom: 1px solid var(--line); background: var(--surface); }
.search input { width: min(100%, 30rem); border-color: var(--line); background: var(--page); }

main, .stack { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: 16px; }
.frame > main { grid-area: main; }
main { max-width: 1320px; padding: 22px 28px 40px; outline: 0; }
main.door { width: min(100%, 25rem); margin: 14vh auto 0; }
.stack.tight { gap: 8px; }
.narrow { max-width: 46rem; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 24rem), 1fr)); gap: 16px; }
.row, .heading { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }
.heading { justify-content: space-between; gap: 8px 16px; }
h1 + p { margin-top: 4px; }

@media (max-width: 860px) {
  .frame { grid-template: "brand operator" auto "search search" auto "nav nav" auto "main main" 1fr / auto minmax(0, 1fr); }
  .frame { background: none; }
  .frame > header > * { background: var(--surface); }
  .frame .brand { padding: 0 14px; }
  .operator { position: static; justify-content: end; padding: 8px 14px; }
  .search { padding: 0 14px; border: 0; }
  .search input { width: 100%; }
  .sections { padding: 8px; border-bottom: 1px solid var(--line); }
  .sections ul { display: flex; flex-wrap: wrap; }
  main { padding: 16px 14px 32px; }
  /* Below 16px, iOS zooms in on a field that takes the focus. */
  input, select, textarea { font-size: 1rem; }
}
`;
