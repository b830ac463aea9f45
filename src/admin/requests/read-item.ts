import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { ERASED_ITEM } from "../../formats/erasure.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { OUTCOMES } from "../../formats/outcomes.ts";
import { rejectionSchema } from "../../inbox/receipt.ts";
import { type StoredItem, selectItem } from "../../inbox/repairs.ts";
import { openPayload, selectPayloads } from "../../payload/store.ts";
import { type ItemRef, PAYLOAD_PRUNED, requestNamed } from "./read-payload.ts";

/** An item that is shown or edited whole. At three bytes each, an edit still fits a D1 row. */
export const MAX_ITEM_TEXT_CHARS = 500_000;

export const itemSchema = z.object({
  requestId: z.string(),
  source: z.string(),
  index: z.int(),
  text: z
    .string()
    .describe(
      "As it was received, or the JSON that a form or a row of CSV became. Text, so that every digit survives.",
    ),
  isTruncated: z.boolean().describe("`text` is only its start. The payload has all of it."),
  isErased: z.boolean().describe("It was erased with its subject's data. `text` is a placeholder."),
  edit: z.string().nullable().describe("What an operator has put in its place."),
  outcome: z
    .enum(OUTCOMES)
    .nullable()
    .describe("Null if it has not run, or is a plain record that was written."),
  error: rejectionSchema.nullable(),
  isDue: z.boolean().describe("It is queued to run again."),
  discardedAt: z.iso.datetime().nullable(),
  revision: z
    .string()
    .describe("Changes when it runs, or is resubmitted or discarded. Pass it as `ifRevision`."),
});

export type Item = z.infer<typeof itemSchema>;

export async function getItem(
  context: Context,
  { requestId, index }: ItemRef,
): Promise<Result<Item>> {
  const found = await requestNamed(context, requestId);
  if (!found.ok) return found;
  const { id, seq, source, itemCount } = found.value;
  if (index >= itemCount) {
    return refuse("not_found", `The request has ${itemCount} items, counted from 0.`);
  }
  const [parts, [row]] = await context.db.batch([
    selectPayloads([seq]),
    selectItem({ requestSeq: seq, itemIndex: index }),
  ]);
  const payload = await openPayload(context, found.value, parts);
  if (payload === undefined) return PAYLOAD_PRUNED;
  const [item] = await payload.read([index], MAX_ITEM_TEXT_CHARS);
  const text = item?.text ?? "";
  return ok({
    requestId: id,
    source,
    index,
    text: text.slice(0, MAX_ITEM_TEXT_CHARS).toWellFormed(),
    isTruncated: text.length > MAX_ITEM_TEXT_CHARS,
    isErased: text === ERASED_ITEM,
    edit: row?.edit ?? null,
    outcome: row?.outcome ?? null,
    error: row?.code ? { code: row.code, pointer: row.pointer, message: row.message ?? "" } : null,
    isDue: Boolean(row?.due),
    discardedAt: isoTime(row?.discardedAt ?? null),
    revision: revisionOf(row),
  });
}

/** Covers what `abortIfChanged` guards. */
export function revisionOf(item: StoredItem | undefined): string {
  return fingerprint(item ? [item.processedAt, item.due, item.discardedAt, item.edit] : []);
}
