import { messageOf } from "../../base/errors.ts";
import { MAX_BODY_BYTES } from "../../base/limits.ts";
import type { Action } from "../../define/actions.ts";
import type { Context } from "../../engine/context.ts";
import { type OpenRequest, openRequest } from "../../engine/items.ts";
import { evaluate, parseItem } from "../../engine/rules/evaluate.ts";
import { ERASED_ITEM } from "../../formats/erasure.ts";
import type { StoredRequest } from "../../inbox/requests.ts";
import type { PayloadItem } from "../../payload/items.ts";
import { openPayload, selectPayloads } from "../../payload/store.ts";

/** What a trace shows of an item. A page has 100, and the item's own page has the rest. */
export const MAX_SHOWN_TEXT_CHARS = 1000;

/** An edit is read with its item's row, 100 at a time. A longer one is shown, and not evaluated. */
export const MAX_READ_EDIT_CHARS = 10_000;

/** The payloads that one page opens: one of the largest, and many small ones beside it. */
const MAX_OPENED_BYTES = MAX_BODY_BYTES + 2_000_000;

/** The item text that one page evaluates, which is as much as two of a consumer's chunks. */
const MAX_EVALUATED_CHARS = 1_000_000;

export const TEXT_STATES = ["whole", "cut", "pruned", "unread", "erased"] as const;

export interface WantedContent {
  request: StoredRequest;
  itemIndex: number;
  isPruned: boolean;
  blanked: number;
  /** Up to one character more than `MAX_READ_EDIT_CHARS`. */
  edit: string | null;
}

export interface Content {
  text: string | null;
  textState: (typeof TEXT_STATES)[number];
  /** What today's handler makes of it. Undefined if it was not evaluated, or is rejected. */
  actions?: readonly Action[];
}

type ReadItems = Map<WantedContent, { open: OpenRequest; item: PayloadItem | undefined }>;

/** What each item said, and asks for. It comes from the payloads, so ingest stores nothing for it. */
export async function readContents(
  context: Context,
  wanted: readonly WantedContent[],
): Promise<Content[]> {
  const read = await readItems(context, wanted);
  let charsLeft = MAX_EVALUATED_CHARS;
  return wanted.map((one) => {
    const found = read.get(one);
    const text = one.edit ?? found?.item?.text;
    if (one.blanked || text === ERASED_ITEM) return { text: null, textState: "erased" };
    if (text === undefined) return { text: null, textState: one.isPruned ? "pruned" : "unread" };
    const isWhole = (one.edit?.length ?? 0) <= MAX_READ_EDIT_CHARS;
    if (!found?.item || !found.open.source || !isWhole || text.length > charsLeft)
      return shown(text);
    charsLeft -= text.length;
    const item = one.edit === null ? found.item : { text };
    const shared = found.open.contextOf(found.item.envelope);
    const { actions, rejection } = evaluate(
      found.open.source,
      parseItem(item),
      one.itemIndex,
      shared,
    );
    return rejection ? shown(text) : { ...shown(text), actions };
  });
}

/** One call to D1, and one read of each payload that fits. A payload that fails is left out. */
async function readItems(context: Context, wanted: readonly WantedContent[]): Promise<ReadItems> {
  const read: ReadItems = new Map();
  const byRequest = Map.groupBy(
    wanted.filter(({ isPruned, blanked }) => !isPruned && !blanked),
    ({ request }) => request,
  );
  const { requests, bytes } = smallestThatFit([...byRequest.keys()]);
  const room = context.bytesInFlight.reserve(context);
  if (requests.length === 0 || !room.resizeNow(bytes)) return read;
  try {
    const parts = await context.db.all(selectPayloads(requests.map(({ seq }) => seq)));
    const reading = requests.map(async (request) => {
      const payload = await openPayload(context, request, parts);
      if (!payload) return;
      const open = openRequest(request, context.config.sources.get(request.source), payload);
      const own = byRequest.get(request) ?? [];
      const items = await payload.read(
        own.map(({ itemIndex }) => itemIndex),
        MAX_BODY_BYTES,
      );
      for (const [position, one] of own.entries()) read.set(one, { open, item: items[position] });
    });
    const failure = (await Promise.allSettled(reading)).find((one) => one.status === "rejected");
    if (failure) {
      context.log({ event: "trace_incomplete", part: "texts", reason: messageOf(failure.reason) });
    }
    return read;
  } finally {
    room.release();
  }
}

/** Smallest first, so that one large request does not crowd out all the others. */
function smallestThatFit(all: StoredRequest[]): { requests: StoredRequest[]; bytes: number } {
  const requests: StoredRequest[] = [];
  let bytes = 0;
  for (const request of all.toSorted((a, b) => a.sizeBytes - b.sizeBytes || b.seq - a.seq)) {
    // A file that is larger than a body is in the bucket, and only ranges of it are read.
    const cost = Math.min(request.sizeBytes, MAX_BODY_BYTES);
    if (bytes + cost > MAX_OPENED_BYTES) break;
    requests.push(request);
    bytes += cost;
  }
  return { requests, bytes };
}

function shown(text: string): Content {
  if (text.length <= MAX_SHOWN_TEXT_CHARS) return { text, textState: "whole" };
  return { text: text.slice(0, MAX_SHOWN_TEXT_CHARS).toWellFormed(), textState: "cut" };
}
