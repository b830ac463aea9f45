import { z } from "zod";
import type { Refusal, RefusalCode } from "../base/errors.ts";

/** Long enough for a restarted database to come back, short enough for a sender to wait. */
const RETRY_AFTER_SECONDS = 5;

const PROBLEMS = {
  unknown_source: [404, "Unknown source"],
  unauthorized: [401, "Not authenticated"],
  forbidden: [403, "Not allowed"],
  not_configured: [503, "A secret or binding is not set"],
  too_large: [413, "Body too large"],
  too_many_items: [413, "Too many items"],
  too_deep: [400, "Nested too deeply"],
  invalid_json: [400, "Not valid JSON"],
  invalid_body: [400, "Body cannot be read"],
  unsupported_media_type: [415, "Unsupported media type"],
  idempotency_key_reused: [422, "Idempotency-Key reused"],
  invalid_request: [400, "Invalid request"],
  not_found: [404, "Not found"],
  method_not_allowed: [405, "Method not allowed"],
  conflict: [409, "Conflicts with the current state"],
  payload_pruned: [410, "Payload pruned"],
  unavailable: [503, "Temporarily unavailable"],
} as const satisfies Record<RefusalCode, readonly [status: number, title: string]>;

const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.enum(Object.keys(PROBLEMS)),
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
export function problem({ code, detail }: Refusal, extra: Record<string, string> = {}): never {
  const [status, title] = PROBLEMS[code];
  const headers = new Headers({ "content-type": "application/problem+json", ...extra });
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (status === 503) headers.set("retry-after", String(RETRY_AFTER_SECONDS));
  const body = { type: `urn:sluice:problem:${code}`, title, status, detail, code };
  return new Response(JSON.stringify(body), { status, headers }) as never;
}
