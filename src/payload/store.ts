import { type SQL, sql } from "drizzle-orm";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import type { Layout } from "../formats/request.ts";
import { type Database, each, type Statement } from "../platform/database.ts";
import { type PayloadReader, readerOf } from "./reader.ts";

/** A UTF-16 unit takes up to three bytes, and the row has other columns to hold. */
const PART_CHARS = Math.floor((MAX_D1_VALUE_BYTES - 1000) / 3);

/** Each binds three of a statement's 100 parameters. */
const PARTS_PER_STATEMENT = 33;

export interface PayloadPart {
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

/** A statement, so that the read can share a call with others. Pass its rows to `readersOf`. */
export function selectPayloads(seqs: readonly number[] | SQL): Statement<PayloadPart> {
  return sql`
    SELECT request_seq AS seq, text
    FROM sluice_payloads
    WHERE request_seq IN (${"length" in seqs ? sql`SELECT value FROM ${each(seqs)}` : seqs})
    ORDER BY request_seq, part`;
}

/** A request, as far as is needed to find its payload. */
type PayloadOwner = { seq: number; layout: Layout };

/** Readers by their request's seq, from what `selectPayloads` found. A pruned payload has none. */
export function readersOf(
  requests: readonly PayloadOwner[],
  parts: readonly PayloadPart[],
): Map<number, PayloadReader> {
  const texts = new Map<number, string>();
  for (const { seq, text } of parts) texts.set(seq, (texts.get(seq) ?? "") + text);
  return new Map(
    requests.flatMap(({ seq, layout }) => {
      const text = texts.get(seq);
      return text === undefined ? [] : [[seq, readerOf(text, layout)]];
    }),
  );
}

/** Undefined if the payload has been pruned. */
export async function openPayload(
  db: Database,
  request: PayloadOwner,
): Promise<PayloadReader | undefined> {
  return readersOf([request], await db.all(selectPayloads([request.seq]))).get(request.seq);
}
