/** Marks a page's request for a fresh copy of itself. */
export const REFRESH_HEADER = "sluice-refresh";

/** A refresh takes a change's report away, but not before there has been time to read it. */
const READ_REPORT_MS = 8000;

/** A form whose answer has not come by then, or was stopped, may be sent again. */
const RESEND_FORM_MS = 30_000;

/** All that runs in the browser. Every page works without it. */
export const SCRIPT = /* js */ `
const offline = document.querySelector("#offline");

// A refresh would take away what the operator is selecting or scrolling through.
function isBeingRead(region) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && region.contains(selection.anchorNode);
  return isSelected || region.querySelector("pre:focus") !== null;
}

function fieldInUse(part) {
  return part.querySelector(":is(input, select, textarea):focus, [data-edited]");
}

// A part with a field in use stays where it is, so that it keeps its text, focus and open menu.
function replaceParts(region, fresh) {
  const kept = [...region.children].filter(fieldInUse);
  for (const part of [...region.children]) if (!kept.includes(part)) part.remove();
  let last;
  for (const part of [...fresh.children]) {
    const names = [...part.querySelectorAll("[name]")].map(({ name }) => name);
    const twin = kept.find((old) => names.includes(fieldInUse(old).name));
    if (!twin) last ? last.after(part) : region.prepend(part);
    last = twin ?? part;
  }
  if (fresh.dataset.refresh) region.dataset.refresh = fresh.dataset.refresh;
  else delete region.dataset.refresh;
}

function swap(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const twins = () =>
    [...region.querySelectorAll("a, button")].filter((stop) => stop.href === focused?.href);
  const position = twins().indexOf(focused);
  replaceParts(region, fresh);
  twins()[position]?.focus({ preventScroll: true });
}

async function refresh(region) {
  const headers = { "${REFRESH_HEADER}": "1" };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30_000) });
  // The session has ended. Going to sign in at once would lose what has been typed.
  if (response.redirected && !document.querySelector("[data-edited]")) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // The page about an outage has an error's status, and refreshes itself until the outage is over.
  const fresh = page.querySelector(response.ok ? "#content" : "#content[data-refresh]");
  if (response.redirected || !fresh) throw new Error(response.statusText);
  if (performance.now() > ${READ_REPORT_MS}) document.querySelector("#report")?.remove();
  if (!isBeingRead(region)) swap(region, fresh);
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

// The second click of a double click would repeat a change, or be refused because of the first.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  const release = () => (form.ariaBusy = null);
  setTimeout(release, ${RESEND_FORM_MS});
  addEventListener("pagehide", release, { once: true });
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  document.querySelector("#search")?.select();
});

keepFresh();
`;
