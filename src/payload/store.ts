import { type SQL, sql } from "drizzle-orm";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import type { PayloadObject } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Bucket } from "../platform/bucket.ts";
import { each, type Statement, unlessEmpty } from "../platform/database.ts";
import type { Invocation } from "../platform/invocation.ts";
import { openObjects } from "./read-objects.ts";
import { type PayloadReader, readerOf } from "./reader.ts";

/** A UTF-16 unit takes up to three bytes, and the row has other columns to hold. */
const PART_CHARS = Math.floor((MAX_D1_VALUE_BYTES - 1000) / 3);

/** Each binds three of a statement's 100 parameters. */
const PARTS_PER_STATEMENT = 33;

/** A payload as a request brings it to D1. If it is in the bucket, its text is empty. */
export interface PayloadContent {
  text: string;
  objects?: PayloadObject[];
}

export interface PayloadPart {
  seq: number;
  text: string;
  /** JSON. */
  objects: string | null;
}

/**
 * Skips a payload whose request was not inserted, and one that is there already. A late write or a
 * repeated drain must not bring back what was pruned or erased since, and both raise the revision.
 */
export function insertPayloads(
  all: readonly (PayloadContent & { id: string })[],
  { isRewrite = false } = {},
): Statement[] {
  const isWanted = isRewrite ? sql`true` : sql`revision = 0`;
  const { texts = [], inBucket = [] } = Object.groupBy(all, ({ objects }) =>
    objects ? "inBucket" : "texts",
  );
  const parts = texts.flatMap(({ id, text }) =>
    split(text).map((part, number) => sql`(${id}, ${number}, ${part})`),
  );
  const statements: Statement[] = [];
  for (let start = 0; start < parts.length; start += PARTS_PER_STATEMENT) {
    statements.push(sql`
      INSERT INTO sluice_payloads (request_seq, part, text)
      SELECT seq, column2, column3
      FROM (VALUES ${sql.join(parts.slice(start, start + PARTS_PER_STATEMENT), sql`, `)})
      CROSS JOIN sluice_requests ON id = column1
      WHERE ${isWanted}
      ON CONFLICT DO NOTHING`);
  }
  return [...statements, ...unlessEmpty(inBucket, (some) => insertObjects(some, isWanted))];
}

function insertObjects(
  payloads: readonly (PayloadContent & { id: string })[],
  isWanted: SQL,
): Statement {
  return sql`
    INSERT INTO sluice_payloads (request_seq, part, text, objects)
    SELECT seq, 0, '', given.value -> 1
    FROM ${each(payloads.map(({ id, objects }) => [id, objects]))} AS given
    CROSS JOIN sluice_requests ON sluice_requests.id = given.value ->> 0
    WHERE ${isWanted}
    ON CONFLICT DO NOTHING`;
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

/** A statement, so that the read can share a call with others. Pass its rows to `openPayload`. */
export function selectPayloads(seqs: readonly number[] | SQL): Statement<PayloadPart> {
  return sql`
    SELECT request_seq AS seq, text, objects
    FROM sluice_payloads
    WHERE request_seq IN (${"length" in seqs ? sql`SELECT value FROM ${each(seqs)}` : seqs})
    ORDER BY request_seq, part`;
}

/** A request, as far as is needed to find its payload. */
type PayloadOwner = { seq: number; layout: Layout };

/** A request's payload from the rows of `selectPayloads`. Undefined once it has been pruned. */
export function storedContent(
  seq: number,
  parts: readonly PayloadPart[],
): PayloadContent | undefined {
  const own = parts.filter((part) => part.seq === seq);
  const [first] = own;
  if (!first) return undefined;
  return {
    text: own.map(({ text }) => text).join(""),
    objects: JSON.parse(first.objects ?? "null") ?? undefined,
  };
}

export function bucketOf({ bucket }: Pick<Invocation, "bucket">): Bucket {
  if (bucket) return bucket;
  throw new Error("The payload is in the bucket, and the Worker has none. Bind it again.");
}

/** Opens a payload, wherever it is kept. Undefined once it has been pruned. */
export async function openPayload(
  context: Pick<Invocation, "bucket">,
  { seq, layout }: PayloadOwner,
  parts: readonly PayloadPart[],
): Promise<PayloadReader | undefined> {
  const content = storedContent(seq, parts);
  if (content?.objects) return openObjects(bucketOf(context), content.objects, layout);
  return content && readerOf(content.text, layout);
}

/** The same for several, by their request's seq. */
export async function openPayloads(
  context: Pick<Invocation, "bucket">,
  requests: readonly PayloadOwner[],
  parts: readonly PayloadPart[],
): Promise<Map<number, PayloadReader>> {
  const opening = requests.map(async (request) => {
    const payload = await openPayload(context, request, parts);
    return payload ? [[request.seq, payload] as const] : [];
  });
  return new Map((await Promise.all(opening)).flat());
}

export interface ObjectOwner {
  id: string;
  revision: number;
  /** Those of its payload's objects. */
  keys: string[];
  /** 1 if its list of objects was lost in the spool. They are kept as long as its payload would be. */
  isDamaged: number;
}

/** What `isDisused` must know of these requests. */
export function selectObjectOwners(requestIds: readonly string[]): Statement<ObjectOwner> {
  const statement = sql<ObjectOwner>`
    SELECT request.id, revision, (
      SELECT json_group_array(object.value ->> 'key')
      FROM sluice_payloads, json_each(objects) AS object
      WHERE request_seq = seq AND part = 0
    ) AS keys, layout ->> 'fault' IS NOT NULL AND NOT payload_pruned AS isDamaged
    FROM sluice_requests AS request
    WHERE request.id IN (SELECT value FROM ${each(requestIds)})`;
  const decode = (row: unknown): ObjectOwner => {
    const found = row as Omit<ObjectOwner, "keys"> & { keys: string };
    return { ...found, keys: JSON.parse(found.keys) };
  };
  return Object.assign(statement, { decode });
}
