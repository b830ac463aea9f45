import type { z } from "zod";
import { ok, REFUSALS, type Refusal, type Result, refuse, shorten } from "../../base/errors.ts";
import type { PageContext } from "../context.ts";
import { link } from "../links.ts";
import { Notice } from "./blocks.tsx";
import { Brand, Document, Page } from "./page.tsx";

export function setStatus(c: PageContext, { code }: Refusal): void {
  c.status(REFUSALS[code][0]);
}

/** A whole page that says why there is nothing to show. */
export function showRefusal(c: PageContext, refusal: Refusal): Response | Promise<Response> {
  setStatus(c, refusal);
  const title = refusal.code === "not_found" ? "Not found" : "That did not work";
  const notice = <Notice tone="bad">{refusal.detail}</Notice>;
  if (c.var.operator) return c.render(<Page title={title}>{notice}</Page>);
  return c.render(
    <Document title={title}>
      <main class="door">
        <Brand />
        <h1>{title}</h1>
        {notice}
        <a href={link("")}>Open the console</a>
      </main>
    </Document>,
  );
}

/** Checks a page's input with the schema that the admin route uses. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): Result<z.output<Schema>> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return ok(parsed.data);
  const faults = parsed.error.issues.map(({ path, message }) => [...path, message].join(": "));
  return refuse("invalid_request", shorten(faults.join("; ")));
}
