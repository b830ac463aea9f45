import { expect } from "vitest";
import { options } from "../../src/app/options.ts";
import { ADMIN_TOKEN, startSluice } from "../support/harness.ts";

export const ORIGIN = "https://sluice.test";
export const secrets = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the console's tests")}`,
};

export function submit(sluice, path, fields, headers = {}) {
  const body = new URLSearchParams(fields);
  return sluice.fetch(path, { method: "POST", body, headers: { origin: ORIGIN, ...headers } });
}

/** A browser with a session. `open` and `change` fail unless the console goes along. */
export async function signIn(sluice, { token = ADMIN_TOKEN, name = "on-call" } = {}) {
  const response = await submit(sluice, "/console/sign-in", { token, name });
  const [cookie] = response.headers.get("set-cookie").split(";");
  const get = (path, other = "") =>
    sluice.fetch(path, { headers: { cookie: `${cookie}; ${other}` } });
  const post = (path, fields, headers) => submit(sluice, path, fields, { cookie, ...headers });
  async function open(path, otherCookie = "") {
    const page = await get(path, otherCookie);
    expect(page.status, `${path} ${sluice.logs.at(-1)?.reason ?? ""}`).toBe(200);
    return page.text();
  }
  /** Opens a question, and returns the click that confirms it and gives the next page. */
  async function ask(path) {
    const hidden = hiddenFieldsIn(await open(path));
    return async (fields = {}) => {
      const made = await post(path, { reason: "a test", ...hidden, ...fields });
      expect(made.status, await made.text()).toBe(303);
      await sluice.drain();
      return open(made.headers.get("location"), made.headers.get("set-cookie").split(";")[0]);
    };
  }
  const change = async (path, fields = {}) => (await ask(path))(fields);
  return { cookie, get, post, open, ask, change };
}

export async function startSignedIn() {
  const sluice = await startSluice(options, { secrets });
  return { sluice, operator: await signIn(sluice) };
}

/** The addresses that a page links to, or only those of the links with this text. */
export function linksIn(html, text = "") {
  const links = html.matchAll(new RegExp(`href="(/console[^"]*)"[^>]*>${text}`, "g"));
  return [...links].map(([, href]) => href.replaceAll("&amp;", "&"));
}

export function hiddenFieldsIn(html) {
  const fields = html.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g);
  return Object.fromEntries([...fields].map(([, name, value]) => [name, value]));
}

/** What a page says that the last change did, as `tone: text`. */
export function reportIn(html) {
  return html
    .match(/id="report"><div class="notice (\w+)"[^>]*><p>(.*?)<\/p>/)
    ?.slice(1)
    .join(": ");
}
