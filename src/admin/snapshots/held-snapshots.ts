import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { pointersToQueued, type RequeuedRequest } from "../../engine/sql/requeue.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import { isOfTenant } from "../../inbox/find-requests.ts";
import { type RequestSummary, requestSchema, summarise } from "../../inbox/receipt.ts";
import { abortUnlessReopenable, reopenRequests } from "../../inbox/repairs.ts";
import { guardRevisions, selectRequestsBy } from "../../inbox/requests.ts";
import { HELD_SNAPSHOTS, saveSnapshot } from "../../inbox/snapshot/sql.ts";
import { confirmed, dismissed } from "../../inbox/snapshot/state.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { databasesFor } from "../databases.ts";
import { listingOf, mergePages } from "../merge-pages.ts";
import { nameSchema, pageFields, pageSchema, tenantSchema } from "../page.ts";
import { requestNamed, requestRefSchema } from "../requests/read-payload.ts";

export const snapshotQuerySchema = z.object({
  source: nameSchema.optional(),
  tenant: tenantSchema.optional(),
  ...pageFields,
});

export const snapshotPageSchema = pageSchema({ snapshots: z.array(requestSchema) });

export const snapshotChangeSchema = changeSchema.extend(requestRefSchema.shape);

type SnapshotChange = z.output<typeof snapshotChangeSchema>;

/** Newest first. */
export async function listHeldSnapshots(
  context: Context,
  query: z.output<typeof snapshotQuerySchema>,
): Promise<Result<z.infer<typeof snapshotPageSchema>>> {
  const { source, tenant, limit } = query;
  const databases = await databasesFor(context, query);
  if (!databases.ok) return databases;
  const merged = await mergePages(databases.value, query, async ({ db }, after) => {
    const seqs = sql`
      SELECT seq ${HELD_SNAPSHOTS}
        AND ${source === undefined ? sql`true` : sql`source = ${source}`}
        AND ${isOfTenant(tenant)}
        AND seq < ${after?.[0] ?? Number.MAX_SAFE_INTEGER}
      ORDER BY seq DESC
      LIMIT ${limit + 1}`;
    const found = await db.all(selectRequestsBy(sql`WHERE seq IN (${seqs}) ORDER BY seq DESC`));
    return listingOf(found, limit, (request) => ({
      entry: summarise(request),
      sortKey: [request.seq],
      rank: -request.receivedAt,
    }));
  });
  return merged.ok ? ok({ snapshots: merged.value.entries, ...merged.value.page }) : merged;
}

/** Lets a held snapshot delete the rows that it lacks. */
export function confirmSnapshot(
  context: Context,
  input: SnapshotChange,
): Promise<Result<RequestSummary>> {
  return endHold(context, input, "confirm");
}

/** Ends a hold, and leaves the rows. */
export function dismissSnapshot(
  context: Context,
  input: SnapshotChange,
): Promise<Result<RequestSummary>> {
  return endHold(context, input, "dismiss");
}

type Decision = "confirm" | "dismiss";

/** Refuses a decision that this snapshot is not open to. */
export function checkHeld(
  snapshot: SnapshotState | null,
  decision: Decision,
): Result<SnapshotState> {
  if (snapshot?.status !== "held") {
    const state = snapshot ? `Its snapshot is ${snapshot.status}` : "It is not a snapshot";
    return refuse("conflict", `Only a held snapshot can be confirmed or dismissed. ${state}.`);
  }
  if (decision === "confirm" && snapshot.hold?.reason === "no_scope") {
    return refuse("conflict", `It cannot delete, so dismiss it. ${snapshot.hold.message}`);
  }
  return ok(snapshot);
}

/** The request is queued again, and its consumer brings it to its new end. */
async function endHold(
  context: Context,
  { requestId, ...change }: SnapshotChange,
  decision: Decision,
): Promise<Result<RequestSummary>> {
  const found = await requestNamed(context, requestId);
  if (!found.ok) return found;
  const request = found.value;
  const { seq } = request;
  const held = checkHeld(request.snapshot, decision);
  if (!held.ok) return held;
  const snapshot = held.value;
  const next = decision === "confirm" ? confirmed(snapshot) : dismissed(snapshot);
  const details = { hold: snapshot.hold?.reason, lacking: snapshot.lacking };
  const committed = await commitChange<RequeuedRequest>(
    context,
    { ...change, action: `${decision}_snapshot`, subject: `request ${requestId}`, details },
    [
      guardRevisions([request]),
      abortUnlessReopenable([seq]),
      saveSnapshot(seq, next),
      ...reopenRequests([seq], context.now()),
    ],
  );
  if (!committed.ok) return committed;
  await dispatch(context, pointersToQueued(committed.value));
  const reopened = await requestNamed(context, requestId);
  return reopened.ok ? ok(summarise(reopened.value)) : reopened;
}
