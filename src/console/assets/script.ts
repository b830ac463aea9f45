/** Marks a page's request for a fresh copy of itself. */
export const REFRESH_HEADER = "sluice-refresh";

/** A refresh takes a change's report away, but not before there has been time to read it. */
const READ_REPORT_MS = 8000;

/** All that runs in the browser. Every page works without it. */
export const SCRIPT = /* js */ `
const offline = document.querySelector("#offline");

// A refresh would take away what the operator is selecting or typing.
function isInUse(region) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && region.contains(selection.anchorNode);
  return isSelected || region.querySelector(":is(input, select, textarea, pre):focus, [data-edited]") !== null;
}

function swap(region, fresh) {
  const stops = (root) => [...root.querySelectorAll("a, button")];
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const twins = (root) => stops(root).filter((stop) => stop.href === focused?.href);
  const position = twins(region).indexOf(focused);
  region.replaceWith(fresh);
  twins(fresh)[position]?.focus({ preventScroll: true });
}

async function refresh(region) {
  const headers = { "${REFRESH_HEADER}": "1" };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30_000) });
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (performance.now() > ${READ_REPORT_MS}) document.querySelector("#report")?.remove();
  if (!isInUse(region)) swap(region, page.querySelector("#content"));
}

async function keepFresh() {
  for (;;) {
    const region = document.querySelector("#content[data-refresh]");
    if (!region) return;
    await new Promise((resolve) => setTimeout(resolve, region.dataset.refresh * 1000));
    if (document.hidden) continue;
    offline.hidden = await refresh(region).then(() => true, () => false);
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  } catch {
    // Plain HTTP has no clipboard, but the keyboard can copy a selection.
    getSelection().selectAllChildren(text);
  }
});

document.addEventListener("input", ({ target }) => target.toggleAttribute("data-edited", true));

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  document.querySelector("#search")?.select();
});

keepFresh();
`;
