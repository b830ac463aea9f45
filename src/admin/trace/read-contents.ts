import { messageOf } from "../../base/errors.ts";
import { MAX_BODY_BYTES } from "../../base/limits.ts";
import type { Action } from "../../define/actions.ts";
import type { Context } from "../../engine/context.ts";
import { type OpenRequest, openRequest } from "../../engine/items.ts";
import { evaluate } from "../../engine/rules/evaluate.ts";
import type { StoredRequest } from "../../inbox/requests.ts";
import type { PayloadItem } from "../../payload/items.ts";
import type { PayloadReader } from "../../payload/reader.ts";
import { readersOf, selectPayloads } from "../../payload/store.ts";

/** What a trace shows of an item. A page has 100, and the item's own page has the rest. */
export const MAX_SHOWN_TEXT_CHARS = 1000;

/** An edit is read with its item's row, 100 at a time. A longer one is shown, and not evaluated. */
export const MAX_READ_EDIT_CHARS = 10_000;

/** The payloads that one page opens: one of the largest, and many small ones beside it. */
const MAX_OPENED_BYTES = MAX_BODY_BYTES + 2_000_000;

/** The item text that one page evaluates, which is as much as two of a consumer's chunks. */
const MAX_EVALUATED_CHARS = 1_000_000;

export const TEXT_STATES = ["whole", "cut", "pruned", "unread"] as const;

export interface WantedContent {
  request: StoredRequest;
  itemIndex: number;
  isPruned: boolean;
  /** Up to one character more than `MAX_READ_EDIT_CHARS`. */
  edit: string | null;
}

export interface Content {
  text: string | null;
  textState: (typeof TEXT_STATES)[number];
  /** What today's handler makes of it. Undefined if it was not evaluated, or is rejected. */
  actions?: readonly Action[];
}

type ReadItems = Map<WantedContent, { open: OpenRequest; item: PayloadItem }>;

/** What each item said, and asks for. It comes from the payloads, so ingest stores nothing for it. */
export async function readContents(
  context: Context,
  wanted: readonly WantedContent[],
): Promise<Content[]> {
  const read: ReadItems = new Map();
  const room = context.bytesInFlight.reserve(context);
  try {
    const requests = smallestThatFit(wanted);
    const bytes = requests.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    if (requests.length > 0 && room.resizeNow(bytes)) {
      await readItems(context, await openReaders(context, requests), wanted, read);
    }
  } catch (error) {
    // The outcomes are still worth showing, and each text says that it was not read.
    context.log({ event: "trace_incomplete", part: "texts", reason: messageOf(error) });
  } finally {
    room.release();
  }
  let charsLeft = MAX_EVALUATED_CHARS;
  return wanted.map((one) => {
    const found = read.get(one);
    const text = one.edit ?? found?.item.text;
    if (text === undefined) return { text: null, textState: one.isPruned ? "pruned" : "unread" };
    const isWhole = (one.edit?.length ?? 0) <= MAX_READ_EDIT_CHARS;
    if (!found?.open.source || !isWhole || text.length > charsLeft) return shown(text);
    charsLeft -= text.length;
    const item = one.edit === null ? found.item : { text };
    const shared = found.open.contextOf(found.item.envelope);
    const { actions, rejection } = evaluate(found.open.source, item, one.itemIndex, shared);
    return rejection ? shown(text) : { ...shown(text), actions };
  });
}

/** Smallest first, so that one large request does not crowd out all the others. */
function smallestThatFit(wanted: readonly WantedContent[]): StoredRequest[] {
  const retained = new Set(wanted.flatMap(({ request, isPruned }) => (isPruned ? [] : request)));
  let bytes = 0;
  return [...retained]
    .sort((a, b) => a.sizeBytes - b.sizeBytes || b.seq - a.seq)
    .filter(({ sizeBytes }) => {
      bytes += sizeBytes;
      return bytes <= MAX_OPENED_BYTES;
    });
}

async function openReaders(
  { db }: Context,
  requests: readonly StoredRequest[],
): Promise<Map<number, PayloadReader>> {
  return readersOf(requests, await db.all(selectPayloads(requests.map(({ seq }) => seq))));
}

/** One read of each payload. It fills `read` as it goes, so a failure keeps what came before. */
async function readItems(
  { config }: Context,
  readers: ReadonlyMap<number, PayloadReader>,
  wanted: readonly WantedContent[],
  read: ReadItems,
): Promise<void> {
  let charsLeft = MAX_OPENED_BYTES;
  for (const [request, ofRequest] of Map.groupBy(wanted, ({ request }) => request)) {
    const payload = readers.get(request.seq);
    if (!payload || charsLeft <= 0) continue;
    const open = openRequest(request, config.sources.get(request.source), payload);
    const indexes = ofRequest.map(({ itemIndex }) => itemIndex);
    const items = await payload.read(indexes, charsLeft);
    for (const [position, one] of ofRequest.entries()) {
      const item = items[position];
      if (item) read.set(one, { open, item });
      charsLeft -= item?.text.length ?? 0;
    }
  }
}

function shown(text: string): Content {
  if (text.length <= MAX_SHOWN_TEXT_CHARS) return { text, textState: "whole" };
  return { text: text.slice(0, MAX_SHOWN_TEXT_CHARS).toWellFormed(), textState: "cut" };
}
