/** Colours, type and bare elements. Text keeps a contrast of 4.5 on every surface, in both schemes. */
export const THEME_CSS = /* css */ `
:root {
  color-scheme: light dark;
  --page: light-dark(#f7f8fa, #0f1216);
  --surface: light-dark(#ffffff, #171b21);
  --sunken: light-dark(#f2f4f7, #1e232b);
  --line: light-dark(#e2e5ea, #2a303a);
  --line-strong: light-dark(#c4cad4, #454e5c);
  --text: light-dark(#171c26, #e5e8ed);
  --muted: light-dark(#5a6474, #9aa4b2);
  --accent: light-dark(#1d5bd0, #82b1ff);
  --good: light-dark(#12703f, #62d296);
  --warn: light-dark(#875500, #eebb5c);
  --bad: light-dark(#b8232c, #ff9090);
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace;
  --radius: 8px;
}

.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }
.busy { --tone: var(--accent); }
.quiet { --tone: var(--muted); }

*, ::before, ::after { box-sizing: border-box; }
[hidden] { display: none !important; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }

body {
  margin: 0;
  background: var(--page);
  color: var(--text);
  font: 0.875rem/1.45 -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
  font-variant-numeric: tabular-nums;
  overflow-wrap: anywhere;
}

h1, h2, h3, p, ul, ol, dl, dd, pre, figure { margin: 0; padding: 0; }
ul, ol { list-style: none; }
h1 { font-size: 1.3rem; font-weight: 600; letter-spacing: -0.01em; }
h2, h3 { font-size: inherit; font-weight: 600; }
strong { font-weight: 600; }
small { font-size: 0.8125rem; }
small, .muted { color: var(--muted); }
.toned { color: var(--tone); font-weight: 600; }
time { white-space: nowrap; }
code, pre, textarea { font-family: var(--mono); font-size: 0.8125rem; }
h1 code { font-size: 0.9em; }

a { color: var(--accent); text-decoration: none; }
a:hover, p a { text-decoration: underline; text-underline-offset: 2px; }

pre {
  max-height: 28rem;
  padding: 10px 12px;
  overflow: auto;
  border-radius: 6px;
  background: var(--sunken);
  white-space: pre-wrap;
}

input, select, textarea, button, .button {
  min-height: 32px;
  padding: 5px 10px;
  border: 1px solid var(--line-strong);
  border-radius: 6px;
  background: var(--surface);
  color: var(--text);
}
input, select, button { font: inherit; }
input, select, textarea { min-width: 0; }
input:is([type="checkbox"], [type="radio"]) { min-height: 0; margin: 0; accent-color: var(--accent); }
textarea { resize: vertical; }
::placeholder { color: var(--muted); }

button, .button {
  display: inline-flex;
  align-items: center;
  justify-content: center;
  padding-inline: 12px;
  font-weight: 500;
  white-space: nowrap;
  cursor: pointer;
}
:is(button, .button):hover { background: var(--sunken); text-decoration: none; }
:is(button, .button).primary { border-color: transparent; background: var(--tone, var(--accent)); color: var(--surface); }
:is(button, .button).primary:hover { filter: brightness(1.1); }
:is(button.small, .button.small, td .button) { min-height: 26px; padding: 2px 9px; font-size: 0.8125rem; }

.unseen, .skip:not(:focus) {
  position: absolute;
  width: 1px;
  height: 1px;
  overflow: hidden;
  clip-path: inset(50%);
  white-space: nowrap;
}
`;
