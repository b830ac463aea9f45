import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { decide } from "../../engine/decide.ts";
import { evaluateItems } from "../../engine/items.ts";
import { pointersToQueued, type RequeuedRequest } from "../../engine/sql/requeue.ts";
import type { Place } from "../../formats/stamp.ts";
import { requestSchema, summarise } from "../../inbox/receipt.ts";
import {
  abortIfBlanked,
  abortIfChanged,
  abortUnlessRejected,
  abortUnlessReopenable,
  reopenRequests,
  resubmitItem,
  type StoredItem,
  selectAvailability,
  selectItem,
} from "../../inbox/repairs.ts";
import type { StoredRequest } from "../../inbox/requests.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { openRequests } from "../../replay/turn.ts";
import { changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { previewItemSchema, showDecision } from "../trials/preview.ts";
import { checkEdit, type Edit, editOf } from "./edit.ts";
import { MAX_ITEM_TEXT_CHARS, revisionOf } from "./read-item.ts";
import { type ItemRef, itemRefSchema, PAYLOAD_PRUNED, requestNamed } from "./read-payload.ts";

export const resubmitSchema = changeSchema.extend({
  ...itemRefSchema.shape,
  edit: z
    .string("Give the item's JSON as a string, so that every digit survives.")
    .max(MAX_ITEM_TEXT_CHARS)
    .optional()
    .describe("JSON text to run in the item's place. The payload itself is never changed."),
  ifRevision: z
    .string()
    .optional()
    .describe("The item's `revision` as you saw it. If it has changed since, nothing is done."),
  dryRun: z.boolean().optional().describe("Only preview it."),
  reason: changeSchema.shape.reason.optional().describe("Required, except for a dry run."),
});

const resubmitPreviewSchema = previewItemSchema.extend({
  isEdited: z.boolean().describe("`edit` is another JSON value than the item has now."),
});

export const resubmittedSchema = requestSchema.extend({
  preview: resubmitPreviewSchema
    .optional()
    .describe("In a dry run, what the item would do under today's code and tables."),
});

export type ResubmitPreview = z.infer<typeof resubmitPreviewSchema>;

interface Rejected {
  request: StoredRequest;
  place: Place;
  item: StoredItem;
}

type Opened = Awaited<ReturnType<typeof openRequests>>;

/** Runs a rejected item again in its original place, so it cannot overwrite what came later. */
export async function resubmit(
  context: Context,
  input: z.output<typeof resubmitSchema>,
): Promise<Result<z.infer<typeof resubmittedSchema>>> {
  const { requestId, index, ifRevision, dryRun, actor, reason = "" } = input;
  if (!dryRun && !reason) return refuse("invalid_request", `reason: ${NEEDS_REASON}`);
  const given = input.edit === undefined ? ok(undefined) : checkEdit(input.edit);
  if (!given.ok) return given;
  const found = await findResubmittable(context, input);
  if (!found.ok) return found;
  const { request, place, item } = found.value;
  if (ifRevision !== undefined && ifRevision !== revisionOf(item)) return refuseChanged(item);

  const needsPayload = dryRun || given.value !== undefined;
  const opened: Opened = needsPayload ? await openRequests(context, [request.seq]) : new Map();
  const [received] = (await opened.get(request.seq)?.payload.read([index], Infinity)) ?? [];
  if (needsPayload && !received) return PAYLOAD_PRUNED;
  const edit = given.value === undefined ? undefined : editOf(given.value, item.edit, received);
  if (dryRun) return tryResubmit(context, found.value, opened, edit);

  const details = { index, isEdited: edit?.isEdited ?? false };
  const committed = await commitChange<RequeuedRequest>(
    context,
    { actor, reason, action: "resubmit", subject: `request ${requestId}`, details },
    [
      abortUnlessReopenable([request.seq]),
      abortUnlessRejected([place]),
      abortIfBlanked(place),
      ...(ifRevision === undefined ? [] : [abortIfChanged(place, item)]),
      ...resubmitItem(place, edit?.text),
      ...reopenRequests([request.seq], context.now()),
    ],
  );
  if (!committed.ok) return committed;
  await dispatch(context, pointersToQueued(committed.value));
  const reopened = await requestNamed(context, requestId);
  return reopened.ok ? ok(summarise(reopened.value)) : reopened;
}

/** The item, or why it cannot be resubmitted. */
export async function findResubmittable(
  context: Context,
  { requestId, index }: ItemRef,
): Promise<Result<Rejected>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const place = { requestSeq: request.value.seq, itemIndex: index };
  const [[item], [availability]] = await context.db.batch([
    selectItem(place),
    selectAvailability(place.requestSeq),
  ]);
  if (item?.outcome !== "rejected") {
    const state = item ? `is ${item.outcome}` : "is not rejected";
    return refuse("conflict", `Item ${index} ${state}. Only a rejected item can be resubmitted.`);
  }
  if (item.blanked || item.code === "erased") {
    return refuse(
      "conflict",
      `Item ${index} was erased with its subject's data, so it cannot run again.`,
    );
  }
  if (availability?.isPruned) return PAYLOAD_PRUNED;
  if (availability?.isDiscarded) {
    return refuse(
      "conflict",
      "The request has been discarded, so none of its items can run again.",
    );
  }
  return ok({ request: request.value, place, item });
}

function refuseChanged({ discardedAt, due }: StoredItem): Result<never> {
  const change = discardedAt !== null ? "been discarded" : due ? "been queued" : "run again";
  return refuse("conflict", `The item has ${change} since you read it, so nothing was done.`);
}

/** It writes nothing, so it cannot foresee a broken constraint. */
async function tryResubmit(
  context: Context,
  { request, place, item }: Rejected,
  opened: Opened,
  { text, isEdited }: Edit = { text: item.edit, isEdited: false },
): Promise<Result<z.infer<typeof resubmittedSchema>>> {
  if (!context.config.sources.has(request.source)) {
    return refuse("unknown_source", `The source ${request.source} is no longer configured.`);
  }
  const wanted = [{ ...place, edit: text, previous: item.outcome }];
  const { decisions } = await decide(context, await evaluateItems(opened, wanted, context.now()));
  const [preview] = decisions.map((decision) => ({ ...showDecision(decision), isEdited }));
  return ok({ ...summarise(request), preview });
}
