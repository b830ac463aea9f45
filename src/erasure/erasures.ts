import { type SQL, sql } from "drizzle-orm";
import { erasedAmong } from "../engine/sql/erased.ts";
import type { ErasureCount, ErasureProgress } from "../formats/erasure.ts";
import type { Pointer } from "../formats/pointer.ts";
import { columnsExcept, columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { erasures } from "../platform/schema/erasure.ts";

const ERASURE = columnsExcept(erasures, ["dueAt"]);
const NEW = columnsOf(erasures, [
  "id",
  "subjects",
  "tenant",
  "databases",
  "progress",
  "actor",
  "reason",
  "createdAt",
  "dueAt",
]);

export type NewErasure = RowOf<typeof NEW>;
export type StoredErasure = RowOf<typeof ERASURE>;

export const NO_PROGRESS: ErasureProgress = {
  phase: "rows",
  doneColumns: [],
  rowCursor: null,
  lastSeq: null,
  next: { requestSeq: 0, itemIndex: 0 },
  searched: { requests: 0, items: 0, unreadableItems: 0, unsearchableItems: 0 },
  replaySeq: 0,
  refusal: null,
};

export function isAmong(hashes: readonly string[]): SQL {
  return sql`IN (SELECT value FROM ${each(hashes)})`;
}

export function selectErasure(id: string): Statement<StoredErasure> {
  return ERASURE.select(sql`FROM sluice_erasures WHERE id = ${id}`);
}

export function selectErasuresWithIds(ids: readonly string[]): Statement<StoredErasure> {
  return ERASURE.select(sql`FROM sluice_erasures WHERE id ${isAmong(ids)}`);
}

export function selectErasures(beforeSeq: number, limit: number): Statement<StoredErasure> {
  return ERASURE.select(sql`
    FROM sluice_erasures
    WHERE seq < ${beforeSeq}
    ORDER BY seq DESC
    LIMIT ${limit}`);
}

/** The running erasures that have one of these subjects. */
export function runningErasuresOf(hashes: readonly string[]): Statement<{ id: string }> {
  return sql`
    SELECT sluice_erasures.id
    FROM sluice_erasures INDEXED BY sluice_erasures_due, json_each(subjects) AS subject
    WHERE due_at IS NOT NULL AND subject.value ${isAmong(hashes)}`;
}

/**
 * From this transaction on, no write brings the subjects' data back, so the erasure need pass each
 * row and request only once. It also takes over their items that wait to be blanked.
 */
export function insertErasure(
  erasure: NewErasure,
): [Statement, Statement, Statement, Statement<StoredErasure>] {
  const { id, subjects, createdAt } = erasure;
  return [
    NEW.insert([erasure]),
    sql`
      INSERT INTO sluice_erased_subjects (hash)
      SELECT value FROM ${each(subjects)}
      WHERE true
      ON CONFLICT DO NOTHING`,
    sql`
      UPDATE sluice_to_blank
      SET erasure_seq = (SELECT seq FROM sluice_erasures WHERE id = ${id}), due_at = ${createdAt}
      WHERE subject ${isAmong(subjects)} AND erasure_seq IS NULL`,
    selectErasure(id),
  ];
}

export function selectErased(hashes: readonly string[]): Statement<{ hash: string }> {
  return sql`SELECT hash ${erasedAmong(hashes)}`;
}

export function liftSubjects(hashes: readonly string[]): Statement[] {
  return [
    abortIf(sql`EXISTS (${runningErasuresOf(hashes)})`),
    abortIf(sql`(SELECT count(*) FROM (${selectErased(hashes)})) <> ${hashes.length}`),
    sql`DELETE ${erasedAmong(hashes)}`,
  ];
}

/** Put first in a step's transaction: of two consumers at the same revision, one commits. */
export function guardErasure({ seq, revision }: StoredErasure): Statement {
  return abortIf(
    sql`NOT EXISTS (SELECT 1 FROM sluice_erasures WHERE seq = ${seq} AND revision = ${revision})`,
  );
}

export function saveErasure(erasure: StoredErasure, dueAt: number | null): Statement {
  const { seq, revision, status, progress, waitsFor, finishedAt } = erasure;
  return sql`
    UPDATE sluice_erasures
    SET revision = ${revision},
        status = ${status},
        progress = ${JSON.stringify(progress)},
        waits_for = ${waitsFor},
        error = ${status === "failed" ? progress.refusal : null},
        due_at = ${dueAt},
        finished_at = ${finishedAt}
    WHERE seq = ${seq}`;
}

/** It leaves the progress alone, since a commit that threw may have landed. The sweep tries again. */
export function noteError({ seq }: StoredErasure, error: string): Statement {
  return sql`UPDATE sluice_erasures SET error = ${error} WHERE seq = ${seq} AND status = 'running'`;
}

/** For the transaction that does the erasing, so that each thing is counted once. */
export function addToCounts(
  seq: number,
  amounts: Partial<Record<ErasureCount, number | SQL>>,
): Statement {
  const sums = Object.entries(amounts).map(
    ([name, amount]) =>
      sql`${name}, CAST(coalesce(counts ->> ${name}, 0) + (${amount}) AS integer)`,
  );
  return sql`
    UPDATE sluice_erasures
    SET counts = json_patch(counts, json_object(${sql.join(sums, sql`, `)}))
    WHERE seq = ${seq}`;
}

export function claimOverdueErasures(
  now: number,
  dueAt: number,
): Statement<Pick<Pointer, "id" | "generation">> {
  return sql`
    UPDATE sluice_erasures
    SET due_at = ${dueAt}
    WHERE due_at <= ${now}
    RETURNING id, revision AS generation`;
}
