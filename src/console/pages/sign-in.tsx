import type { MiddlewareHandler } from "hono";
import type { Refusal } from "../../base/errors.ts";
import {
  type ConsoleEnv,
  type Fields,
  formOf,
  KEPT_PREFIX,
  keptIn,
  type PageContext,
  type Pages,
  postedOf,
} from "../context.ts";
import { formatDuration } from "../format.ts";
import { link } from "../links.ts";
import { Card, Notice } from "../parts/blocks.tsx";
import { Field, Hidden } from "../parts/field.tsx";
import { Brand, Document } from "../parts/page.tsx";
import { noteRefusal, RefusalNotice, showRefusal } from "../parts/refusal.tsx";
import { adminTokens, SESSION_MS, signIn, signOut, takeReport } from "../session.ts";

/** It is carried in the cookie, and written to the audit log with each change. */
const MAX_NAME_CHARS = 64;

/** Only a page of the console, so that a crafted link cannot lead elsewhere after signing in. */
const CONSOLE_PAGE = /^\/console(?:[/?][!-~]*)?$/;

interface SignInForm {
  next?: string;
  name?: string;
  /** The form that was posted to `next` with no session. */
  kept?: Fields;
  refusal?: Refusal;
}

/** Sends a stranger to sign in. A form that was posted goes along, inside the sign-in form. */
export const requireOperator: MiddlewareHandler<ConsoleEnv> = async (c, proceed) => {
  if (c.var.operator) {
    c.set("report", await takeReport(c));
    return proceed();
  }
  const next = c.req.path + new URL(c.req.url).search;
  const kept = c.req.method === "POST" ? await formOf(c) : {};
  if (isEmpty(kept)) return c.redirect(link("/sign-in", { next }), 303);
  c.status(401);
  return showForm(c, { next, kept });
};

export function addSignIn(pages: Pages): void {
  pages.get("/sign-in", (c) => {
    const tokens = adminTokens(c);
    return tokens.ok ? showForm(c, { next: c.req.query("next") }) : showRefusal(c, tokens);
  });

  pages.post("/sign-in", async (c) => {
    const posted = await postedOf(c);
    const { token = "", name = "" } = posted;
    const kept = keptIn(posted);
    const next = c.req.query("next") ?? "";
    const operator = name.trim().slice(0, MAX_NAME_CHARS) || "admin";
    const result = await signIn(c, token.trim(), operator);
    if (!result.ok) return showForm(c, { next, name, kept, refusal: result });
    if (!CONSOLE_PAGE.test(next)) return c.redirect(link(""), 303);
    // After a 307 the browser posts the same fields to `next`, which shows the kept ones for review.
    return c.redirect(next, isEmpty(kept) ? 303 : 307);
  });

  pages.post("/sign-out", (c) => {
    signOut(c);
    return c.redirect(link("/sign-in"), 303);
  });
}

function isEmpty(fields: Fields): boolean {
  return Object.keys(fields).length === 0;
}

function showForm(
  c: PageContext,
  { next, name, kept = {}, refusal }: SignInForm,
): Response | Promise<Response> {
  if (refusal) noteRefusal(c, refusal);
  c.set("typed", { name });
  const carried = Object.entries(kept).map(([field, value]) => [KEPT_PREFIX + field, value]);
  return c.render(
    <Document title="Sign in">
      <main class="door">
        <Brand />
        <Card padded>
          <h1>Sign in</h1>
          <RefusalNotice refusal={refusal} />
          {!isEmpty(kept) && (
            <Notice tone="warn">
              Your session has ended, so nothing was changed. Sign in to go back to the form, with
              what you typed.
            </Notice>
          )}
          <form class="stack" method="post" action={link("/sign-in", { next })}>
            <Hidden fields={Object.fromEntries(carried)} />
            <Field
              name="name"
              label="Your name"
              hint="Optional. The audit log puts it beside your changes."
              maxlength={MAX_NAME_CHARS}
              autocomplete="username"
            />
            <Field
              name="token"
              label="Admin token"
              hint={
                <>
                  The secret <code>ADMIN_TOKEN</code>. Locally, it is in <code>.dev.vars</code>.
                </>
              }
              type="password"
              autocomplete="current-password"
              required
            />
            <button type="submit" class="primary">
              Sign in
            </button>
          </form>
        </Card>
        <small>A session lasts {formatDuration(SESSION_MS)}.</small>
      </main>
    </Document>,
  );
}
