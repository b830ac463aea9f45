/** The look of the components in ../parts/. */
export const PARTS_CSS = /* css */ `
.card { min-width: 0; border: 1px solid var(--line); border-radius: var(--radius); background: var(--surface); }
.card > .heading { min-height: 44px; padding: 8px 16px; border-bottom: 1px solid var(--line); }
.padded { padding: 14px 16px; }
.card > footer { padding: 10px 16px; border-top: 1px solid var(--line); color: var(--muted); }
.empty { display: grid; gap: 4px; padding: 32px 16px; text-align: center; }

.badge, .notice { background: color-mix(in srgb, var(--tone) 9%, var(--surface)); }
.badge {
  display: inline-block;
  padding: 1px 8px;
  border-radius: 10px;
  color: var(--tone);
  font-size: 0.75rem;
  font-weight: 600;
  white-space: nowrap;
}
.notice {
  display: grid;
  gap: 6px;
  padding: 11px 16px;
  border: 1px solid color-mix(in srgb, var(--tone) 28%, var(--surface));
  border-radius: var(--radius);
}
.notice h2 { color: var(--tone); }
.notice li { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 16px; }
.notice li a { text-decoration: underline; text-underline-offset: 2px; }

table { width: 100%; border-collapse: collapse; }
th, td { padding: 8px; text-align: left; vertical-align: baseline; }
:is(th, td):first-child { padding-left: 16px; }
:is(th, td):last-child { padding-right: 16px; }
th { color: var(--muted); font-size: 0.75rem; font-weight: 500; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
td { white-space: nowrap; }
td.prose { min-width: 9rem; white-space: normal; }
:is(th, td):is(.number, .actions) { text-align: right; }
td.actions .row { flex-wrap: nowrap; justify-content: end; gap: 6px; }
.number + :not(.number, .actions) { padding-left: 24px; }
td small { display: block; }
.even { table-layout: fixed; }
.even td { white-space: normal; }
.even th:first-child { width: 20%; }

.facts { display: grid; grid-template-columns: max-content minmax(0, 1fr); align-items: baseline; gap: 6px 24px; }
.facts dt, .figures dt { color: var(--muted); }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(4.75rem, 1fr)); gap: 12px 16px; }
.figures dt { font-size: 0.75rem; }
.figures dd { font-size: 1.25rem; font-weight: 600; white-space: nowrap; }
.figures dd .muted { font-weight: 400; }

.field { display: grid; align-content: start; gap: 4px; }
.field > span { font-size: 0.8125rem; font-weight: 500; }
.fault { color: var(--bad); font-size: 0.8125rem; font-weight: 500; }
[aria-invalid]:is(input, select, textarea) { border-color: var(--bad); }
form[aria-busy] button { opacity: 0.6; cursor: progress; }
.option { display: grid; grid-template-columns: auto minmax(0, 1fr); align-items: center; gap: 0 10px; }
.option > span { grid-column: 2; }
.filters { display: flex; flex-wrap: wrap; align-items: end; gap: 8px; }
.filters .field { flex: 0 1 9rem; }
.filters .field:has([type="datetime-local"]) { flex-basis: 13rem; }
.filters:has(.fault) { align-items: start; }
.filters:has(.fault) > :is(button, .button) { margin-top: 1.47rem; }
.filters > .notice { flex-basis: 100%; }
.filters :is(input, select) { height: 32px; }

.tabs { display: inline-flex; padding: 2px; border: 1px solid var(--line); border-radius: 7px; background: var(--sunken); }
.tabs a { padding: 3px 12px; border-radius: 5px; color: var(--muted); }
.tabs a[aria-current] { background: var(--surface); color: var(--text); font-weight: 600; }

.copyable { display: grid; grid-template-columns: minmax(0, 1fr) auto; align-items: start; gap: 8px; }
.entries > li { padding: 12px 16px; }
.entries > li + li { border-top: 1px solid var(--line); }
.entries pre { max-height: 14rem; }
progress { width: 100%; min-width: 6rem; accent-color: var(--accent); }

.timeline { padding: 16px; }
.timeline > li { position: relative; display: grid; grid-template-columns: 10.5rem minmax(0, 1fr); gap: 2px 12px; padding: 0 0 16px 24px; }
.timeline > li:last-child { padding-bottom: 0; }
.timeline > li > time { color: var(--muted); }
.timeline > li::before { position: absolute; top: 6px; left: 0; width: 9px; height: 9px; border-radius: 50%; background: var(--tone); content: ""; }
.timeline > li:not(:last-child)::after { position: absolute; inset: 19px auto -2px 4px; width: 1px; background: var(--line-strong); content: ""; }
.timeline .stack { gap: 4px; }

@media (max-width: 1100px) {
  table, tbody { display: block; }
  thead { display: none; }
  tbody tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(5.75rem, 1fr)); gap: 8px; padding: 12px 16px; }
  tbody tr:first-child { border: 0; }
  .card tbody td:is(td, .number, .actions) { padding: 0; text-align: left; white-space: normal; }
  td:is(:first-child, .prose, .actions) { grid-column: 1 / -1; }
  td.moment { grid-column: span 2; }
  td:empty { display: none; }
  td:not(:first-child, .actions)::before, .even td::before { display: block; color: var(--muted); font-size: 0.75rem; content: attr(data-label); }
  td.actions .row { justify-content: start; }
}

@media (max-width: 600px) {
  .filters .field { flex: 1 1 8rem; }
  .timeline > li { grid-template-columns: minmax(0, 1fr); }
  .facts { gap: 6px 12px; }
  .copyable { grid-template-columns: minmax(0, 1fr); }
  .copyable button { justify-self: start; }
  .figures { grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 12px 8px; }
  .figures dd { font-size: 1.05rem; }
}
`;
