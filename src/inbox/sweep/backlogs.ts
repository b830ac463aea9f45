import { sql } from "drizzle-orm";
import { MESSAGE_GRACE_MS, type Pointer, pointerTo } from "../../formats/pointer.ts";
import { columnsExcept, columnsOf, type RowOf } from "../../platform/columns.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";
import { backlogs } from "../../platform/schema/control.ts";
import { requests } from "../../platform/schema/requests.ts";
import { byReceipt, seqsOfPage } from "../find-requests.ts";

const BACKLOG = columnsExcept(backlogs);
const PLACE = columnsOf(requests, ["receivedAt", "seq"]);
const RESENT = columnsOf(requests, ["id", "generation", "notBefore"]);

/** A request that is processing has a lease, and the sweep sends it again when that ends. */
const STATUSES = ["queued", "retrying"] as const;

export type Backlog = RowOf<typeof BACKLOG>;

/** All that a source has received so far. Its generation voids the messages of an earlier one. */
export function newBacklog(source: string, now: number): Backlog {
  const dueAt = now + MESSAGE_GRACE_MS;
  return { source, generation: now, receivedAt: 0, seq: 0, startedAt: now, dueAt };
}

export function pointerToBacklog({ source, generation }: Backlog): Pointer {
  return pointerTo("backlog", { id: source, generation });
}

export function selectBacklogs(): Statement<Backlog> {
  return BACKLOG.select(sql`FROM sluice_backlogs`);
}

export function saveBacklog(backlog: Backlog): Statement {
  return BACKLOG.upsert([backlog]);
}

/** Returns those that it added. A source that has one already keeps it. */
export function addBacklogs(added: readonly Backlog[]): Statement<Backlog> {
  return BACKLOG.returning(BACKLOG.insert(added, sql`DO NOTHING`));
}

export function deleteBacklog({ source }: Backlog): Statement {
  return sql`DELETE FROM sluice_backlogs WHERE source = ${source}`;
}

/** Aborts if another consumer has sent this page, or a resume has started over. */
export function guardBacklog({ source, generation, startedAt }: Backlog): Statement {
  return abortIf(sql`NOT EXISTS (
    SELECT 1 FROM sluice_backlogs
    WHERE source = ${source} AND generation = ${generation} AND started_at = ${startedAt}
  )`);
}

export function selectPage(backlog: Backlog, limit: number): Statement<RowOf<typeof PLACE>> {
  const filter = { sources: [backlog.source], statuses: STATUSES, to: backlog.startedAt + 1 };
  return PLACE.select(sql`
    FROM sluice_requests
    WHERE seq IN (${seqsOfPage(filter, { order: "ASC", start: backlog, limit })})
    ORDER BY ${byReceipt("ASC")}`);
}

/**
 * Starts the sweep's clock afresh, as it may have put these requests off for hours. One whose next
 * attempt is not yet due gets its message from the sweep, at that time.
 */
export function renewRequests(
  seqs: readonly number[],
  now: number,
): Statement<RowOf<typeof RESENT>> {
  return RESENT.returning(sql`
    UPDATE sluice_requests
    SET due_at = iif(not_before > ${now}, not_before, ${now + MESSAGE_GRACE_MS}), resends = 0
    WHERE seq IN (SELECT value FROM ${each(seqs)}) AND status IN ${STATUSES}`);
}
