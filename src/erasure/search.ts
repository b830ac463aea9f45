import { sql } from "drizzle-orm";
import { messageOf } from "../base/errors.ts";
import type { Context } from "../engine/context.ts";
import { openRequest } from "../engine/items.ts";
import { parseItem } from "../engine/rules/evaluate.ts";
import { identifier } from "../engine/rules/event.ts";
import { hashOfSubject, type Searched } from "../formats/erasure.ts";
import type { Place } from "../formats/stamp.ts";
import { selectLastSeq } from "../inbox/find-requests.ts";
import { selectRequestsAt } from "../inbox/requests.ts";
import { listSpool } from "../inbox/spool/spool.ts";
import { markToBlank, type SubjectPlace } from "../inbox/to-blank.ts";
import { openPayload, type PayloadPart, selectPayloads } from "../payload/store.ts";
import { BucketError } from "../platform/bucket.ts";
import { MAX_HELD_BYTES } from "../platform/budget.ts";
import { each, type Statement } from "../platform/database.ts";
import { isAmong, NO_PROGRESS } from "./erasures.ts";
import { nextParts, type Part, type Sought } from "./search-parts.ts";
import type { Phase } from "./step.ts";

/** Items that are parsed in one go. The isolate's other requests have their turn in between. */
const ITEMS_PER_PAUSE = 500;

export interface Search {
  found: SubjectPlace[];
  searched: Searched;
  /** Null at the end. */
  next: Place | null;
  /** Why a payload could not be searched, if one is damaged. */
  refusal?: string;
}

/** Goes through the retained requests, and marks the subjects' items to be blanked. */
export const searchPhase: Phase = async (
  context,
  { seq, subjects, tenant, progress, createdAt },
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
  const sought = { hashes: subjects, tenant, lastSeq: progress.lastSeq };
  const step = await search(context, sought, progress.next);
  budget.spend(step.searched.items);
  return {
    statements: markToBlank(step.found, seq, context.now()),
    progress: {
      next: step.next ?? progress.next,
      searched: addSearched(progress.searched, step.searched),
      refusal: progress.refusal ?? step.refusal ?? null,
    },
    isLast: !step.next,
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
export async function search(context: Context, sought: Sought, from: Place): Promise<Search> {
  const { db, config } = context;
  const { hashes } = sought;
  const { parts, next } = await nextParts(context, sought, from);
  const pruned = parts.filter(({ payloadPruned }) => payloadPruned);
  const kept = parts.filter(({ payloadPruned }) => !payloadPruned);
  const [stored, records, [untagged]] = await db.batch([
    selectPayloads(kept.map(({ seq }) => seq)),
    selectRecords(parts, hashes),
    countUntagged(pruned.filter(({ source }) => config.sources.get(source)?.subject)),
  ]);
  const findings = new Findings(hashes);
  for (const record of records) findings.note(record);
  for (const part of pruned) searchPruned(context, part, findings);

  const damaged = new Map<Part, string>();
  const searching = kept.map((part) =>
    searchPayload(context, part, stored, records, findings).catch((error) => {
      if (error instanceof BucketError) throw error;
      damaged.set(part, messageOf(error));
    }),
  );
  await Promise.all(searching);
  // A rewrite may have replaced the objects since they were named. The step is then taken again.
  if (await hasAnyChanged(context, [...damaged.keys()])) {
    return { found: [], searched: NO_PROGRESS.searched, next: from };
  }
  const searched = {
    requests: parts.filter(({ start }) => start === 0).length,
    items: parts.reduce((sum, { start, end }) => sum + end - start, 0),
    unreadableItems: findings.unreadableItems,
    unsearchableItems: untagged?.count ?? 0,
  };
  const [refusal] = [...damaged].map(
    ([{ id }, reason]) =>
      `The payload of request ${id} could not be searched. ${reason} Then erase again.`,
  );
  return { found: [...findings.places.values()], searched, next, refusal };
}

/** Of the items that a step looks at, the subjects' own. */
class Findings {
  readonly places = new Map<string, SubjectPlace>();
  /** Items too broken to name a subject. */
  unreadableItems = 0;
  readonly #hashes: ReadonlySet<string>;

  constructor(hashes: readonly string[]) {
    this.#hashes = new Set(hashes);
  }

  note({ requestSeq, itemIndex, subject }: SubjectPlace): void {
    if (!this.#hashes.has(subject ?? "")) return;
    this.places.set(`${requestSeq} ${itemIndex}`, { requestSeq, itemIndex, subject });
  }
}

function indexesOf(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, at) => start + at);
}

async function hasAnyChanged({ db }: Context, parts: readonly Part[]): Promise<boolean> {
  if (parts.length === 0) return false;
  const now = await db.all(selectRequestsAt(parts.map(({ seq }) => seq)));
  return parts.some((part) => now.find(({ seq }) => seq === part.seq)?.revision !== part.revision);
}

/** A header that names the subject outlives the payload, and plain records leave no other trace. */
function searchPruned({ config }: Context, part: Part, findings: Findings): void {
  const selector = config.sources.get(part.source)?.subject;
  if (typeof selector !== "object" || !("header" in selector)) return;
  const named = identifier(part.headers[selector.header.toLowerCase()]);
  if (named === null) return;
  const subject = hashOfSubject(named, part.tenant);
  for (const itemIndex of indexesOf(part.start, Math.max(part.end, 1))) {
    findings.note({ requestSeq: part.seq, itemIndex, subject });
  }
}

async function searchPayload(
  context: Context,
  part: Part,
  stored: readonly PayloadPart[],
  records: readonly ItemRecord[],
  findings: Findings,
): Promise<void> {
  const { seq: requestSeq, start, end, itemCount, layout } = part;
  const payload = await openPayload(context, part, stored);
  if (!payload) return searchPruned(context, part, findings);
  const { subjectOf } = openRequest(part, context.config.sources.get(part.source), payload);
  const edited = records.filter((one) => one.requestSeq === requestSeq && one.edit !== null);
  // A request with no items may still have a subject's envelope or headers.
  if (itemCount === 0 && layout.kind !== "erased") {
    findings.note({ requestSeq, itemIndex: 0, subject: subjectOf(undefined, payload.envelope) });
  }
  for (let itemIndex = start; itemIndex < end; ) {
    for (const item of await payload.read(indexesOf(itemIndex, end), MAX_HELD_BYTES)) {
      const edit = edited.find((record) => record.itemIndex === itemIndex)?.edit;
      const versions = edit ? [item, { text: edit }] : [item];
      for (const { raw, unreadable } of versions.map(parseItem)) {
        if (unreadable?.code === "erased") continue;
        const subject = subjectOf(raw, item.envelope);
        if (subject) findings.note({ requestSeq, itemIndex, subject });
        else if (raw === undefined) findings.unreadableItems += 1;
      }
      if (++itemIndex % ITEMS_PER_PAUSE === 0) await context.sleep(0);
    }
  }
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
