import { deleteCookie, getSignedCookie, setSignedCookie } from "hono/cookie";
import { ok, type Result, refuse } from "../base/errors.ts";
import { HOUR_MS, SECOND_MS } from "../base/time.ts";
import { isSameSecret } from "../define/auth.ts";
import { ADMIN_AUTH } from "../senders/authorize.ts";
import type { PageContext } from "./context.ts";

/** One working shift. A session is stored nowhere, so only time or a new token can end a stolen one. */
export const SESSION_MS = 12 * HOUR_MS;

const COOKIE = "sluice_session";

interface Session {
  operator: string;
  expiresAt: number;
}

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
    const session: Session = { operator, expiresAt: c.env.context.now() + SESSION_MS };
    await setSignedCookie(c, COOKIE, JSON.stringify(session), signingKey(token), {
      path: "/console",
      httpOnly: true,
      // With Strict, every link from a chat or an alert would open the sign-in page.
      sameSite: "Lax",
      secure: new URL(c.req.url).protocol === "https:",
      maxAge: SESSION_MS / SECOND_MS,
    });
    return ok(undefined);
  }
  return refuse("unauthorized", "That is not the admin token.");
}

export function signOut(c: PageContext): void {
  deleteCookie(c, COOKIE, { path: "/console" });
}

/** Who is signed in, if anyone is. */
export async function operatorOf(c: PageContext): Promise<string | undefined> {
  const tokens = adminTokens(c);
  for (const token of tokens.ok ? tokens.value : []) {
    const text = await getSignedCookie(c, signingKey(token), COOKIE);
    if (!text) continue;
    const { operator, expiresAt }: Session = JSON.parse(text);
    if (c.env.context.now() < expiresAt) return operator;
  }
  return undefined;
}

/** Labelled, so that nothing else that is signed with the token can pass for a session. */
function signingKey(token: string): string {
  return `sluice console session ${token}`;
}
