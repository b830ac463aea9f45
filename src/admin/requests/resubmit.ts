import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_DEPTH } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { pointersToQueued, type RequeuedRequest } from "../../engine/sql/requeue.ts";
import { type RequestSummary, summarise } from "../../inbox/receipt.ts";
import {
  abortUnlessRejected,
  abortUnlessReopenable,
  reopenRequests,
  resubmitItem,
  selectAvailability,
  selectItem,
} from "../../inbox/repairs.ts";
import { scanJson } from "../../payload/scan.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { MAX_ITEM_TEXT_CHARS } from "./read-item.ts";
import { itemRefSchema, PAYLOAD_PRUNED, requestNamed } from "./read-payload.ts";

export const resubmitSchema = changeSchema.extend({
  ...itemRefSchema.shape,
  edit: z
    .string("Give the item's JSON as a string, so that every digit survives.")
    .trim()
    .max(MAX_ITEM_TEXT_CHARS)
    .optional()
    .describe("JSON text to run in the item's place. The payload itself is never changed."),
});

/** Runs a rejected item again in its original place, so it cannot overwrite what came later. */
export async function resubmit(
  context: Context,
  { requestId, index, edit, ...change }: z.output<typeof resubmitSchema>,
): Promise<Result<RequestSummary>> {
  if (edit !== undefined && !scanJson(edit).ok) {
    return refuse("invalid_json", `\`edit\` must be one JSON value, at most ${MAX_DEPTH} deep.`);
  }
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const { seq } = request.value;
  const place = { requestSeq: seq, itemIndex: index };
  const [[item], [availability]] = await context.db.batch([
    selectItem(place),
    selectAvailability(seq),
  ]);
  if (item?.outcome !== "rejected") {
    return refuse("conflict", "Only a rejected item can be resubmitted.");
  }
  if (availability?.isPruned) return PAYLOAD_PRUNED;
  if (availability?.isDiscarded) return refuse("conflict", "The request has been discarded.");

  const details = { index, isEdited: edit !== undefined };
  const committed = await commitChange<RequeuedRequest>(
    context,
    { ...change, action: "resubmit", subject: `request ${requestId}`, details },
    [
      abortUnlessReopenable([seq]),
      abortUnlessRejected([place]),
      ...resubmitItem(place, edit ?? null),
      ...reopenRequests([seq], context.now()),
    ],
  );
  if (!committed.ok) return committed;
  await dispatch(context, pointersToQueued(committed.value));
  const reopened = await requestNamed(context, requestId);
  return reopened.ok ? ok(summarise(reopened.value)) : reopened;
}
