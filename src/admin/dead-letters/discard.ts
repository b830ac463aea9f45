import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import type { Place } from "../../formats/stamp.ts";
import { discardItems, discardRequests, selectItem } from "../../inbox/repairs.ts";
import { saveRepairs } from "../../outbox/deliveries.ts";
import { discarded } from "../../outbox/rules/state.ts";
import type { Statement } from "../../platform/database.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { unreachableFields } from "../databases.ts";
import {
  type ItemRef,
  isDiscarded,
  type RequestRef,
  requestNamed,
} from "../requests/read-payload.ts";
import { changeGroup, deliveryRefOf, type GroupChangeInput } from "./change-group.ts";
import { readGroup } from "./groups.ts";
import { abortUnlessMembers, type DeadLetterRow, type Members } from "./sql.ts";

export const discardedSchema = z.object({
  discarded: z.int(),
  hasMore: z.boolean().describe("The group is too large for one call. Repeat it."),
});

export const discardedGroupSchema = discardedSchema.extend({
  queued: z.int().optional().describe("Items that were left: they are queued to run again."),
  ...unreachableFields,
});

export type Discarded = z.infer<typeof discardedSchema>;

const ONE = ok({ discarded: 1, hasMore: false });

/** Refuses an item that cannot be discarded. Discarding one that `isDue` cancels its retry. */
export async function checkDiscardableItem(
  context: Context,
  { requestId, index }: ItemRef,
): Promise<Result<{ place: Place; isDue: boolean }>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const place = { requestSeq: request.value.seq, itemIndex: index };
  const item = await context.db.first(selectItem(place));
  if (item?.outcome !== "rejected") {
    return refuse("conflict", "Only a rejected item can be discarded.");
  }
  if (item.discardedAt !== null) return refuse("conflict", "The item is already discarded.");
  return ok({ place, isDue: Boolean(item.due) });
}

/** Gives up on a rejected item. Its receipt still counts it as rejected. */
export async function discardItem(
  context: Context,
  { requestId, index, ...change }: Change & ItemRef,
): Promise<Result<Discarded>> {
  const item = await checkDiscardableItem(context, { requestId, index });
  if (!item.ok) return item;
  const committed = await commitChange(
    context,
    { ...change, action: "discard", subject: `request ${requestId}`, details: { index } },
    discardItems([item.value.place], context.now()),
  );
  return committed.ok ? ONE : committed;
}

/** Refuses a request that cannot be discarded, and gives the `seq` of one that can. */
export async function checkDiscardableRequest(
  context: Context,
  { requestId }: RequestRef,
): Promise<Result<number>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const { seq, status } = request.value;
  if (status !== "dead") {
    return refuse("conflict", `The request is ${status}, not dead. Discard its rejected items.`);
  }
  if (await isDiscarded(context, request.value)) {
    return refuse("conflict", "The request is already discarded.");
  }
  return ok(seq);
}

/** Gives up on a dead request, and on all of its items that have not taken effect. */
export async function discardRequest(
  context: Context,
  { requestId, ...change }: Change & RequestRef,
): Promise<Result<Discarded>> {
  const seq = await checkDiscardableRequest(context, { requestId });
  if (!seq.ok) return seq;
  const committed = await commitChange(
    context,
    { ...change, action: "discard", subject: `request ${requestId}` },
    discardRequests([seq.value], context.now()),
  );
  return committed.ok ? ONE : committed;
}

/** Discards the dead letters of one cause. */
export async function discardGroup(
  context: Context,
  group: GroupChangeInput,
): Promise<Result<z.infer<typeof discardedGroupSchema>>> {
  const done = await changeGroup(context, group, {
    action: "discard",
    statements: (rows) => discards(group, rows, context.now()),
  });
  if (!done.ok) return done;
  const { changed: discarded, ...rest } = done.value;
  const left = group.kind === "item" && !rest.hasMore ? await readGroup(context, group) : undefined;
  const queued = left?.ok && left.value.group?.queued;
  return ok({ discarded, ...(queued && { queued }), ...rest });
}

function discards(group: Members, rows: readonly DeadLetterRow[], now: number): Statement[] {
  const { kind } = group;
  if (kind === "delivery") {
    return saveRepairs(rows.map((row) => discarded(deliveryRefOf(row), now)));
  }
  const places = rows.map((row) => ({
    requestSeq: row.requestSeq ?? 0,
    itemIndex: row.itemIndex ?? 0,
  }));
  const seqs = places.map(({ requestSeq }) => requestSeq);
  return kind === "item"
    ? [abortUnlessMembers(places, group), ...discardItems(places, now)]
    : discardRequests(seqs, now);
}
