import type { Refusal } from "../../base/errors.ts";
import { formOf, type PageContext, type Pages } from "../context.ts";
import { formatDuration } from "../format.ts";
import { link } from "../links.ts";
import { Card, Notice } from "../parts/blocks.tsx";
import { Brand, Document } from "../parts/page.tsx";
import { noteRefusal, showRefusal } from "../parts/refusal.tsx";
import { adminTokens, SESSION_MS, signIn, signOut } from "../session.ts";

/** It is carried in the cookie, and written to the audit log with each change. */
const MAX_NAME_CHARS = 64;

/** Only a page of the console, so that a crafted link cannot lead elsewhere after signing in. */
const CONSOLE_PAGE = /^\/console(?:[/?][!-~]*)?$/;

export function addSignIn(pages: Pages): void {
  pages.get("/sign-in", (c) => {
    const tokens = adminTokens(c);
    return tokens.ok ? showForm(c) : showRefusal(c, tokens);
  });

  pages.post("/sign-in", async (c) => {
    const { token = "", name = "" } = await formOf(c);
    const operator = name.trim().slice(0, MAX_NAME_CHARS) || "admin";
    const result = await signIn(c, token.trim(), operator);
    if (!result.ok) return showForm(c, name, result);
    const next = c.req.query("next") ?? "";
    return c.redirect(CONSOLE_PAGE.test(next) ? next : link(""), 303);
  });

  pages.post("/sign-out", (c) => {
    signOut(c);
    return c.redirect(link("/sign-in"), 303);
  });
}

function showForm(c: PageContext, name?: string, refusal?: Refusal): Response | Promise<Response> {
  if (refusal) noteRefusal(c, refusal);
  return c.render(
    <Document title="Sign in">
      <main class="door">
        <Brand />
        <Card padded>
          <h1>Sign in</h1>
          {refusal && <Notice tone="bad">{refusal.detail}</Notice>}
          <form class="stack" method="post">
            <label class="field">
              <span>Your name</span>
              <input name="name" value={name} maxlength={MAX_NAME_CHARS} autocomplete="username" />
              <small>Optional. The audit log puts it beside your changes.</small>
            </label>
            <label class="field">
              <span>Admin token</span>
              <input name="token" type="password" autocomplete="current-password" required />
              <small>
                The secret <code>ADMIN_TOKEN</code>. Locally, it is in <code>.dev.vars</code>.
              </small>
            </label>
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
