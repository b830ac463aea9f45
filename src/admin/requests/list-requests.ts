import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { REQUEST_STATUSES } from "../../formats/request.ts";
import {
  selectLastSeq,
  selectRequestPage,
  selectRequestsSince,
} from "../../inbox/find-requests.ts";
import { requestSchema, summarise } from "../../inbox/receipt.ts";
import {
  cursorSchema,
  nameSchema,
  pageFields,
  pageOf,
  pageSchema,
  periodFields,
  sourcesNamed,
  wordsSchema,
} from "../page.ts";

export const requestQuerySchema = z.object({
  source: nameSchema.optional(),
  status: wordsSchema(REQUEST_STATUSES).optional(),
  ...periodFields,
  ...pageFields,
  since: cursorSchema
    .optional()
    .describe("The `latest` of an earlier answer. Lists what has come since, oldest first."),
});

export const requestPageSchema = pageSchema({ requests: z.array(requestSchema) }).extend({
  latest: z.string().describe("Pass it as `since` to follow new requests and miss none."),
});

/** Newest first, unless it follows on from `since`. */
export async function listRequests(
  context: Context,
  { source, status, from, to, cursor, since, limit }: z.output<typeof requestQuerySchema>,
): Promise<Result<z.infer<typeof requestPageSchema>>> {
  // Read this before the sources, so that every request up to it has its source in their list.
  const lastSeq = (await context.db.first(selectLastSeq()))?.seq ?? 0;
  const sources = await sourcesNamed(context, source);
  if (!sources.ok) return sources;
  const filter = { sources: sources.value, statuses: status ?? REQUEST_STATUSES, from, to };

  if (since) {
    const rows = await context.db.all(selectRequestsSince(filter, since[0] ?? 0, limit));
    const found = rows.filter(({ seq, lateSeq }) => (lateSeq ?? seq) <= lastSeq);
    const last = found[limit - 1];
    const latest = last?.lateSeq ?? last?.seq ?? lastSeq;
    return ok({ requests: found.map(summarise), nextCursor: null, latest: String(latest) });
  }

  const start = cursor && { receivedAt: cursor[0] ?? 0, seq: (cursor[1] ?? 0) - 1 };
  const found = await context.db.all(
    selectRequestPage(filter, { order: "DESC", start, limit: limit + 1 }),
  );
  const { rows, nextCursor } = pageOf(found, limit, ({ receivedAt, seq }) => [receivedAt, seq]);
  return ok({ requests: rows.map(summarise), nextCursor, latest: String(lastSeq) });
}
