import { sql } from "drizzle-orm";
import type { Subject } from "./counters.ts";
import type { Statement } from "./database.ts";

export function selectPaused(kind: Subject["kind"]): Statement<{ name: string; pausedAt: number }> {
  return sql`
    SELECT name, paused_at AS pausedAt
    FROM sluice_pauses
    WHERE kind = ${kind}`;
}

export function insertPause({ kind, name }: Subject, now: number): Statement {
  return sql`
    INSERT INTO sluice_pauses (kind, name, paused_at)
    VALUES (${kind}, ${name}, ${now})
    ON CONFLICT DO NOTHING`;
}

export function deletePause({ kind, name }: Subject): Statement {
  return sql`DELETE FROM sluice_pauses WHERE kind = ${kind} AND name = ${name}`;
}
