import { sql } from "drizzle-orm";
import type { Context } from "../engine/context.ts";
import { type OpenRequest, openRequest } from "../engine/items.ts";
import { parseItem } from "../engine/rules/evaluate.ts";
import type { Searched } from "../formats/erasure.ts";
import type { Place } from "../formats/stamp.ts";
import { selectLastSeq } from "../inbox/find-requests.ts";
import { listSpool } from "../inbox/spool/spool.ts";
import { markToBlank, type SubjectPlace } from "../inbox/to-blank.ts";
import { openPayloads, selectPayloads } from "../payload/store.ts";
import { firstThatFit, heldBytesOf, MAX_HELD_BYTES } from "../platform/budget.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { each, type Statement } from "../platform/database.ts";
import { requests } from "../platform/schema/requests.ts";
import { isAmong } from "./erasures.ts";
import type { Phase } from "./step.ts";

/** What one step looks at. D1 runs one query at a time, so every 202 waits behind its reads. */
const STEP_REQUESTS = 500;
const STEP_ITEMS = 10_000;

/** Items that are parsed in one go. The isolate's other requests have their turn in between. */
const ITEMS_PER_PAUSE = 500;

const REQUEST = columnsOf(requests, [
  "seq",
  "id",
  "source",
  "receivedAt",
  "itemCount",
  "sizeBytes",
  "layout",
  "headers",
  "payloadPruned",
]);

/** The items of a request from `start` up to `end`. */
type Part = RowOf<typeof REQUEST> & { start: number; end: number };

export interface Search {
  found: SubjectPlace[];
  searched: Searched;
  /** Null at the end. */
  next: Place | null;
}

/** Goes through the retained requests, and marks the subjects' items to be blanked. */
export const searchPhase: Phase = async (
  context,
  { seq, subjects, progress, createdAt },
  budget,
) => {
  if (progress.lastSeq === null) {
    const [spooled] = context.bucket ? (await listSpool(context.bucket, 1)).entries : [];
    if (spooled && spooled.at <= createdAt) {
      return {
        waitsFor: "Requests that came before it are held in the bucket, until D1 takes them.",
      };
    }
    return { progress: { lastSeq: (await context.db.first(selectLastSeq()))?.seq ?? 0 } };
  }
  const { found, searched, next } = await search(
    context,
    subjects,
    progress.next,
    progress.lastSeq,
  );
  budget.spend(searched.items);
  return {
    statements: markToBlank(found, seq, context.now()),
    progress: { next: next ?? progress.next, searched: addSearched(progress.searched, searched) },
    isLast: !next,
  };
};

export function addSearched(a: Searched, b: Searched): Searched {
  return {
    requests: a.requests + b.requests,
    items: a.items + b.items,
    unreadableItems: a.unreadableItems + b.unreadableItems,
    unsearchableItems: a.unsearchableItems + b.unsearchableItems,
  };
}

/**
 * One step of a search. It reads each item's subject from its payload and its edit, under today's
 * code. An item's record also has the hash of the subject that it ran under, and outlives the payload.
 */
export async function search(
  context: Context,
  hashes: readonly string[],
  from: Place,
  lastSeq: number,
): Promise<Search> {
  const { db, config } = context;
  const { parts, next } = await nextParts(context, from, lastSeq);
  const toRead = parts.filter(({ payloadPruned }) => !payloadPruned);
  const [stored, records, [untagged]] = await db.batch([
    selectPayloads(toRead.map(({ seq }) => seq)),
    selectRecords(parts, hashes),
    countUntagged(
      parts.filter((part) => part.payloadPruned && config.sources.get(part.source)?.subject),
    ),
  ]);
  const payloads = await openPayloads(context, toRead, stored);
  const wanted = new Set(hashes);
  const found = new Map<string, SubjectPlace>();
  const note = (place: SubjectPlace): void => {
    if (wanted.has(place.subject ?? "")) found.set(`${place.requestSeq} ${place.itemIndex}`, place);
  };
  for (const { edit: _, ...record } of records) note(record);

  let unreadableItems = 0;
  for (const part of toRead) {
    const payload = payloads.get(part.seq);
    if (!payload) continue;
    const open = openRequest(part, config.sources.get(part.source), payload);
    const edits = records.filter(
      ({ requestSeq, edit }) => requestSeq === part.seq && edit !== null,
    );
    unreadableItems += await searchPayload(context, open, part, edits, note);
  }
  const searched = {
    requests: parts.filter(({ start }) => start === 0).length,
    items: parts.reduce((sum, { start, end }) => sum + end - start, 0),
    unreadableItems,
    unsearchableItems: untagged?.count ?? 0,
  };
  return { found: [...found.values()], searched, next };
}

async function nextParts(
  { db, config }: Context,
  from: Place,
  lastSeq: number,
): Promise<{ parts: Part[]; next: Place | null }> {
  const page = await db.all(
    REQUEST.select(sql`
      FROM sluice_requests
      WHERE seq >= ${from.requestSeq} AND seq <= ${lastSeq}
      ORDER BY seq
      LIMIT ${STEP_REQUESTS}`),
  );
  // A source that has left the code may have named subjects, which its items' records still have.
  const relevant = page.filter(({ source, layout }) => {
    const configured = config.sources.get(source);
    return !configured || configured.subject || layout.subject;
  });
  const fitting = firstThatFit(relevant, (request) =>
    request.payloadPruned ? 0 : heldBytesOf(request),
  );
  const parts: Part[] = [];
  let itemsLeft = STEP_ITEMS;
  for (const request of relevant) {
    const start = request.seq === from.requestSeq ? from.itemIndex : 0;
    const end =
      parts.length < fitting.length ? Math.min(request.itemCount, start + itemsLeft) : start;
    const hasRoom = parts.length < fitting.length && itemsLeft > 0;
    if (hasRoom) parts.push({ ...request, start, end });
    if (!hasRoom || end < request.itemCount)
      return { parts, next: { requestSeq: request.seq, itemIndex: end } };
    itemsLeft -= end - start;
  }
  const last = page[STEP_REQUESTS - 1];
  return { parts, next: last ? { requestSeq: last.seq + 1, itemIndex: 0 } : null };
}

/** Returns how many items were too broken to name a subject. */
async function searchPayload(
  context: Context,
  { payload, subjectOf }: OpenRequest,
  { seq: requestSeq, start, end, itemCount, layout }: Part,
  edits: readonly ItemRecord[],
  note: (place: SubjectPlace) => void,
): Promise<number> {
  // A request with no items may still have a subject's envelope or headers.
  if (itemCount === 0 && layout.kind !== "erased") {
    note({ requestSeq, itemIndex: 0, subject: subjectOf(undefined, payload.envelope) });
  }
  let unreadable = 0;
  for (let itemIndex = start; itemIndex < end; ) {
    const length = end - itemIndex;
    for (const item of await payload.read(
      Array.from({ length }, (_, at) => itemIndex + at),
      MAX_HELD_BYTES,
    )) {
      const edit = edits.find((record) => record.itemIndex === itemIndex)?.edit;
      for (const { raw, unreadable: fault } of [item, ...(edit ? [{ text: edit }] : [])].map(
        parseItem,
      )) {
        if (fault?.code === "erased") continue;
        const subject = subjectOf(raw, item.envelope);
        if (subject) note({ requestSeq, itemIndex, subject });
        else if (raw === undefined) unreadable += 1;
      }
      if (++itemIndex % ITEMS_PER_PAUSE === 0) await context.sleep(0);
    }
  }
  return unreadable;
}

type ItemRecord = SubjectPlace & { edit: string | null };

function recordsOf(parts: readonly Part[]): Statement {
  return sql`
    FROM ${each(parts.map(({ seq, start, end }) => [seq, start, end]))} AS part
    CROSS JOIN sluice_items
      ON request_seq = part.value ->> 0 AND item_index >= part.value ->> 1 AND item_index < part.value ->> 2
    WHERE NOT blanked`;
}

function selectRecords(parts: readonly Part[], hashes: readonly string[]): Statement<ItemRecord> {
  return sql`
    SELECT request_seq AS requestSeq, item_index AS itemIndex, subject, edit
    ${recordsOf(parts)} AND (subject ${isAmong(hashes)} OR edit IS NOT NULL)`;
}

function countUntagged(parts: readonly Part[]): Statement<{ count: number }> {
  return sql`SELECT count(*) AS count ${recordsOf(parts)} AND subject IS NULL AND code IS NOT 'erased'`;
}
