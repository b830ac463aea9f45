import { sql } from "drizzle-orm";
import { type Pointer, pointerTo } from "../formats/pointer.ts";
import type { Place } from "../formats/stamp.ts";
import { columnsExcept, type RowOf } from "../platform/columns.ts";
import { type Statement, unlessEmpty } from "../platform/database.ts";
import { toBlank } from "../platform/schema/erasure.ts";

export const TO_BLANK = columnsExcept(toBlank);

export type ToBlank = RowOf<typeof TO_BLANK>;

/** An item with the hash of its subject. */
export type SubjectPlace = Place & { subject: string | null };

/** Asks for a pass over the items that are due to be blanked. It names no erasure. */
export const BLANKING_POINTER: Pointer = pointerTo("erasure", { id: "", generation: 0 });

/** Notes that the stored copies of these items must be blanked, once they have run. */
export function markToBlank(
  places: readonly SubjectPlace[],
  erasureSeq: number | null,
  now: number,
): Statement[] {
  const rows = places.map(({ requestSeq, itemIndex, subject }) => ({
    requestSeq,
    itemIndex,
    subject: subject ?? "",
    erasureSeq,
    createdAt: now,
    dueAt: now,
  }));
  const again = sql`DO UPDATE SET
    erasure_seq = coalesce(excluded.erasure_seq, erasure_seq),
    created_at = excluded.created_at,
    due_at = excluded.due_at`;
  return unlessEmpty(rows, (given) => TO_BLANK.insert(given, again));
}
