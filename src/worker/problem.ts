import { z } from "zod";
import { REFUSALS, type Refusal } from "../base/errors.ts";

/** Long enough for a restarted database to come back, short enough for a sender to wait. */
const RETRY_AFTER_SECONDS = 5;

const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.enum(Object.keys(REFUSALS)),
  })
  .meta({ id: "Problem" });

/** For a route's `responses`. */
export const problemResponse = {
  default: {
    description: "A refusal, as an RFC 9457 problem document.",
    content: { "application/problem+json": { schema: problemSchema } },
  },
} as const;

/** Typed `never`, so that any route may return it beside the responses that it declares. */
export function problem(
  { code, detail, members }: Refusal,
  extra: Record<string, string> = {},
): never {
  const [status, title] = REFUSALS[code];
  const headers = new Headers({ "content-type": "application/problem+json", ...extra });
  if (status === 401 && !headers.has("www-authenticate")) headers.set("www-authenticate", "Bearer");
  if (status === 503) headers.set("retry-after", String(RETRY_AFTER_SECONDS));
  const body = { type: `urn:sluice:problem:${code}`, title, status, detail, code, ...members };
  return new Response(JSON.stringify(body), { status, headers }) as never;
}
