import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { abortIfDue, discardItems, discardRequests, selectItem } from "../../inbox/repairs.ts";
import { saveRepairs } from "../../outbox/deliveries.ts";
import { discarded } from "../../outbox/rules/state.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import type { Statement } from "../../platform/database.ts";
import { type Change, changeSchema, commitChange } from "../audit/change.ts";
import { periodFields } from "../page.ts";
import {
  type ItemRef,
  isDiscarded,
  type RequestRef,
  requestNamed,
} from "../requests/read-payload.ts";
import { changeGroup, deliveryRefOf } from "./change-group.ts";
import { groupSchema } from "./list-dead-letters.ts";
import type { DeadLetterRow, Group } from "./sql.ts";

export const discardGroupSchema = changeSchema.extend({ ...groupSchema.shape, ...periodFields });

export const discardedSchema = z.object({
  discarded: z.int(),
  hasMore: z.boolean().describe("The group is too large for one call. Repeat it."),
});

export type Discarded = z.infer<typeof discardedSchema>;

const ONE = ok({ discarded: 1, hasMore: false });

/** Gives up on a rejected item. Its receipt still counts it as rejected. */
export async function discardItem(
  context: Context,
  { requestId, index, ...change }: Change & ItemRef,
): Promise<Result<Discarded>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const place = { requestSeq: request.value.seq, itemIndex: index };
  const item = await context.db.first(selectItem(place));
  if (item?.outcome !== "rejected")
    return refuse("conflict", "Only a rejected item can be discarded.");
  if (item.discardedAt !== null) return refuse("conflict", "The item is already discarded.");
  const committed = await commitChange(
    context,
    { ...change, action: "discard", subject: `request ${requestId}`, details: { index } },
    discardItems([place], context.now()),
  );
  return committed.ok ? ONE : committed;
}

/** Gives up on a dead request, and on all of its items that have not taken effect. */
export async function discardRequest(
  context: Context,
  { requestId, ...change }: Change & RequestRef,
): Promise<Result<Discarded>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const { seq, status } = request.value;
  if (status !== "dead") {
    return refuse("conflict", `The request is ${status}, not dead. Discard its rejected items.`);
  }
  if (await isDiscarded(context, request.value)) {
    return refuse("conflict", "The request is already discarded.");
  }
  const committed = await commitChange(
    context,
    { ...change, action: "discard", subject: `request ${requestId}` },
    discardRequests([seq], context.now()),
  );
  return committed.ok ? ONE : committed;
}

/** Discards the dead letters of one cause. */
export async function discardGroup(
  context: Context,
  group: z.output<typeof discardGroupSchema>,
): Promise<Result<Discarded>> {
  const { kind } = group;
  // Only the code of an item's cause goes into the audit log: the rest may quote the payload.
  const cause = kind === "item" ? group.cause.split(/[ :]/, 1)[0] : group.cause;
  const { changed, hasMore } = await changeGroup(context, group, {
    action: "discard",
    details: { kind, cause },
    statements: (rows) => discards(kind, rows, context.now()),
  });
  // The deliveries that the discarded ones blocked can go now.
  if (kind === "delivery") await wakeDestination(context, group.name);
  return ok({ discarded: changed, hasMore });
}

function discards(kind: Group["kind"], rows: readonly DeadLetterRow[], now: number): Statement[] {
  if (kind === "delivery") {
    return saveRepairs(rows.map((row) => discarded(deliveryRefOf(row), now)));
  }
  const places = rows.map((row) => ({
    requestSeq: row.requestSeq ?? 0,
    itemIndex: row.itemIndex ?? 0,
  }));
  const seqs = places.map(({ requestSeq }) => requestSeq);
  return kind === "item"
    ? [abortIfDue(places), ...discardItems(places, now)]
    : discardRequests(seqs, now);
}
