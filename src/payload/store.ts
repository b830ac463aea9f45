import { sql } from "drizzle-orm";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { each, type Statement } from "../platform/database.ts";

/** A UTF-16 unit takes up to three bytes, and the row has other columns to hold. */
const PART_CHARS = Math.floor((MAX_D1_VALUE_BYTES - 1000) / 3);

/** Each binds three of a statement's 100 parameters. */
const PARTS_PER_STATEMENT = 33;

interface PayloadPart {
  seq: number;
  text: string;
}

/** Skips a payload whose request was not inserted, and one that is there already. */
export function insertPayloads(payloads: readonly { id: string; text: string }[]): Statement[] {
  const parts = payloads.flatMap(({ id, text }) =>
    split(text).map((part, number) => sql`(${id}, ${number}, ${part})`),
  );
  const statements: Statement[] = [];
  for (let start = 0; start < parts.length; start += PARTS_PER_STATEMENT) {
    statements.push(sql`
      INSERT INTO sluice_payloads (request_seq, part, text)
      SELECT seq, column2, column3
      FROM (VALUES ${sql.join(parts.slice(start, start + PARTS_PER_STATEMENT), sql`, `)})
      CROSS JOIN sluice_requests ON id = column1
      WHERE true
      ON CONFLICT DO NOTHING`);
  }
  return statements;
}

/** Never between the halves of a surrogate pair: each half alone would be stored as U+FFFD. */
function split(text: string): string[] {
  const parts: string[] = [];
  let start = 0;
  do {
    const limit = start + PART_CHARS;
    const end = (text.codePointAt(limit - 1) ?? 0) > 0xffff ? limit - 1 : limit;
    parts.push(text.slice(start, end));
    start = end;
  } while (start < text.length);
  return parts;
}

export function selectPayloads(seqs: readonly number[]): Statement<PayloadPart> {
  return sql`
    SELECT request_seq AS seq, text
    FROM sluice_payloads
    WHERE request_seq IN (SELECT value FROM ${each(seqs)})
    ORDER BY request_seq, part`;
}

/** Whole payloads by their request's seq. One that was pruned is missing. */
export function joinPayloads(parts: readonly PayloadPart[]): Map<number, string> {
  const payloads = new Map<number, string>();
  for (const { seq, text } of parts) payloads.set(seq, (payloads.get(seq) ?? "") + text);
  return payloads;
}
