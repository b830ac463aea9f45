import type { FC } from "hono/jsx";
import type { z } from "zod";
import { ok, REFUSALS, type Refusal, type Result, refuse, shorten } from "../../base/errors.ts";
import type { PageContext } from "../context.ts";
import { link } from "../links.ts";
import { Notice } from "./blocks.tsx";
import { OtherFaults } from "./field.tsx";
import { Brand, Document, Page } from "./page.tsx";

/** Gives the page the refusal's status, and its fields their faults. */
export function noteRefusal(c: PageContext, { code, faults = {} }: Refusal): void {
  c.status(REFUSALS[code][0]);
  c.set("faults", new Map(Object.entries(faults)));
}

/** A refusal that concerns no field. The others are shown at their fields. */
export const RefusalNotice: FC<{ refusal?: Refusal }> = ({ refusal }) =>
  refusal && !refusal.faults ? <Notice tone="bad">{refusal.detail}</Notice> : null;

/**
 * A whole page that says why there is nothing to show. `Form` is the page whose GET form wrote the
 * address, and is shown in its place if a field is at fault.
 */
export function showRefusal(
  c: PageContext,
  refusal: Refusal,
  Form?: FC,
): Response | Promise<Response> {
  noteRefusal(c, refusal);
  if (Form && refusal.faults) return c.render(<Form />);
  const title = refusal.code === "not_found" ? "Not found" : "That did not work";
  const notice = refusal.faults ? <OtherFaults /> : <RefusalNotice refusal={refusal} />;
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
  const { issues } = parsed.error;
  const detail = issues.map(({ path, message }) => [...path, message].join(": ")).join("; ");
  const faults = issues.map(({ path, message }) => [path[0] ?? "input", shorten(message)]);
  return { ...refuse("invalid_request", shorten(detail)), faults: Object.fromEntries(faults) };
}
