import { deleteCookie, getSignedCookie, setSignedCookie } from "hono/cookie";
import { ok, type Result, refuse, refuseField, shorten } from "../base/errors.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../base/time.ts";
import { isSameSecret } from "../define/auth.ts";
import { ADMIN_AUTH } from "../senders/authorize.ts";
import { REFRESH_HEADER } from "./assets/script.ts";
import type { PageContext, Report } from "./context.ts";

/** One working shift. A session is stored nowhere, so only time or a new token can end a stolen one. */
export const SESSION_MS = 12 * HOUR_MS;

/** What each cookie holds. */
interface Cookies {
  session: { operator: string };
  report: Report;
}

/** A report need only outlast the redirect that follows a change. */
const LIFETIME_MS = { session: SESSION_MS, report: MINUTE_MS };

/** A browser drops a cookie of over 4 KB, and a character may take nine bytes of it. */
const MAX_REPORT_CHARS = 400;

/** The admin token, and during a rotation the previous one. */
export function adminTokens(c: PageContext): Result<string[]> {
  const tokens = ADMIN_AUTH.secrets.flatMap((name) => c.env.context.secret(name) ?? []);
  if (tokens.length > 0) return ok(tokens);
  return refuse(
    "not_configured",
    `The secret ${ADMIN_AUTH.secrets[0]} is not set, so nobody can sign in.`,
  );
}

/** The cookie is signed with the token that was offered, so it lasts no longer than that token. */
export async function signIn(
  c: PageContext,
  offered: string,
  operator: string,
): Promise<Result<void>> {
  const tokens = adminTokens(c);
  if (!tokens.ok) return tokens;
  for (const token of tokens.value) {
    if (!(await isSameSecret(token, offered))) continue;
    await setCookie(c, "session", { operator }, token);
    return ok(undefined);
  }
  return refuseField("unauthorized", "token", "That is not the admin token.");
}

export function signOut(c: PageContext): void {
  dropCookie(c, "session");
}

/** Who is signed in, if anyone is. */
export async function operatorOf(c: PageContext): Promise<string | undefined> {
  return (await getCookie(c, "session"))?.operator;
}

/** Leaves a report for the next page. It is in a signed cookie, so that no link can forge one. */
export async function leaveReport(c: PageContext, { tone, text }: Report): Promise<void> {
  const tokens = adminTokens(c);
  const token = tokens.ok && tokens.value[0];
  if (token) await setCookie(c, "report", { tone, text: shorten(text, MAX_REPORT_CHARS) }, token);
}

/** Gives a report once. Another tab that refreshes itself in the meantime does not get it. */
export async function takeReport(c: PageContext): Promise<Report | undefined> {
  if (c.req.method !== "GET" || c.req.header(REFRESH_HEADER)) return undefined;
  const report = await getCookie(c, "report");
  if (report) dropCookie(c, "report");
  return report;
}

function setCookie<Name extends keyof Cookies>(
  c: PageContext,
  name: Name,
  value: Cookies[Name],
  token: string,
): Promise<void> {
  const text = JSON.stringify({ ...value, expiresAt: c.env.context.now() + LIFETIME_MS[name] });
  return setSignedCookie(c, `sluice_${name}`, text, signingKey(name, token), {
    path: "/console",
    httpOnly: true,
    // With Strict, every link from a chat or an alert would open the sign-in page.
    sameSite: "Lax",
    secure: new URL(c.req.url).protocol === "https:",
    maxAge: LIFETIME_MS[name] / SECOND_MS,
  });
}

async function getCookie<Name extends keyof Cookies>(
  c: PageContext,
  name: Name,
): Promise<Cookies[Name] | undefined> {
  const tokens = adminTokens(c);
  for (const token of tokens.ok ? tokens.value : []) {
    const text = await getSignedCookie(c, signingKey(name, token), `sluice_${name}`);
    if (!text) continue;
    const value: Cookies[Name] & { expiresAt: number } = JSON.parse(text);
    if (c.env.context.now() < value.expiresAt) return value;
  }
  return undefined;
}

function dropCookie(c: PageContext, name: keyof Cookies): void {
  deleteCookie(c, `sluice_${name}`, { path: "/console" });
}

/** Labelled, so that nothing else that is signed with the token can pass for this cookie. */
function signingKey(name: keyof Cookies, token: string): string {
  return `sluice console ${name} ${token}`;
}
