import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import {
  abortIfDue,
  discardItems,
  discardRequests,
  selectAvailability,
  selectItem,
} from "../../inbox/repairs.ts";
import type { Statement } from "../../platform/database.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { abortIfDeliveryChanged, discardDelivery } from "../deliveries/sql.ts";
import { periodFields } from "../page.ts";
import { itemRefSchema, requestNamed, requestRefSchema } from "../requests/read-payload.ts";
import { groupSchema } from "./list-dead-letters.ts";
import { type DeadLetterRow, type Group, selectDeadLetters } from "./sql.ts";

/** In one transaction. Items share their statements; each delivery takes two of its own. */
const PASS_ROWS = { item: 2500, request: 500, delivery: 250 } as const;

/** In one call. Each takes two of the free plan's 50 calls to D1. */
const MAX_PASSES = 20;

const discardItemSchema = changeSchema.extend(itemRefSchema.shape);
const discardRequestSchema = changeSchema.extend(requestRefSchema.shape);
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
  { requestId, index, ...change }: z.output<typeof discardItemSchema>,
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
  { requestId, ...change }: z.output<typeof discardRequestSchema>,
): Promise<Result<Discarded>> {
  const request = await requestNamed(context, requestId);
  if (!request.ok) return request;
  const { seq, status } = request.value;
  if (status !== "dead") {
    return refuse("conflict", `The request is ${status}, not dead. Discard its rejected items.`);
  }
  if ((await context.db.first(selectAvailability(seq)))?.isDiscarded) {
    return refuse("conflict", "The request is already discarded.");
  }
  const committed = await commitChange(
    context,
    { ...change, action: "discard", subject: `request ${requestId}` },
    discardRequests([seq], context.now()),
  );
  return committed.ok ? ONE : committed;
}

/**
 * Discards the dead letters of one cause, but no item that an operator has sent to run again. Each
 * transaction has its own audit row.
 */
export async function discardGroup(
  context: Context,
  { actor, reason, ...group }: z.output<typeof discardGroupSchema>,
): Promise<Result<Discarded>> {
  const { kind, name } = group;
  // Past its code, an item's cause may quote the payload.
  const cause = kind === "item" ? group.cause.split(/[ :]/, 1)[0] : group.cause;
  const subject = `${kind === "delivery" ? "destination" : "source"} ${name}`;
  const limit = PASS_ROWS[kind];
  let discarded = 0;
  for (let passes = 0; passes < MAX_PASSES; passes++) {
    const rows = await context.db.all(
      selectDeadLetters(group, { after: [], limit, exceptDue: true }),
    );
    if (rows.length > 0) {
      const details = { kind, cause, count: rows.length };
      const change = { actor, reason, action: "discard", subject, details } as const;
      const committed = await commitChange(context, change, discards(kind, rows, context.now()));
      if (!committed.ok) continue;
    }
    discarded += rows.length;
    if (rows.length < limit) return ok({ discarded, hasMore: false });
  }
  return ok({ discarded, hasMore: true });
}

function discards(kind: Group["kind"], rows: readonly DeadLetterRow[], now: number): Statement[] {
  if (kind === "delivery") {
    return rows
      .map(({ key, generation }) => ({ key: key ?? "", generation: generation ?? 0 }))
      .flatMap((read) => [abortIfDeliveryChanged(read), discardDelivery(read.key, now)]);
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
