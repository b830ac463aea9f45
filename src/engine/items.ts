import { lazyMember } from "../base/json.ts";
import { rememberLast } from "../base/remember-last.ts";
import { type ItemContext, select } from "../define/selector.ts";
import type { Source } from "../define/source.ts";
import { NO_SUBJECT, subjectHasher } from "../formats/erasure.ts";
import { type Outcome, rejection } from "../formats/outcomes.ts";
import type { Layout } from "../formats/request.ts";
import type { Place } from "../formats/stamp.ts";
import type { PayloadItem } from "../payload/items.ts";
import type { PayloadReader } from "../payload/reader.ts";
import { EventContext } from "./rules/context-reads.ts";
import type { Entry } from "./rules/decision.ts";
import {
  type Evaluation,
  evaluate,
  parseItem,
  type RequestContext,
  rejected,
} from "./rules/evaluate.ts";
import { identifier } from "./rules/event.ts";

/** Item text in one chunk, which bounds its memory and the size of its call to D1. */
const MAX_CHUNK_CHARS = 500_000;

/** About half a millisecond of work. An isolate has one thread, and senders wait behind a consumer. */
const ITEMS_PER_PAUSE = 100;

const NOTHING: Evaluation = { event: null, actions: [], rejection: null };

const GONE: PayloadItem = { text: "", start: 0 };

/** A request, or a body that is only tried, as far as the engine knows it. */
export interface Origin {
  id: string;
  source: string;
  tenant: string | null;
  receivedAt: number;
  /** Null for one that the source keeps and the request lacked. */
  headers: Record<string, string | null>;
  layout?: Pick<Layout, "subject">;
}

/** A request whose items can be evaluated. */
export interface OpenRequest {
  origin: Origin;
  /** Undefined if it has left the configuration. */
  source: Source | undefined;
  payload: PayloadReader;
  /** What the items within one envelope share. */
  contextOf(envelope: PayloadItem["envelope"]): RequestContext;
  /** The hash of an item's subject. Null if the source has no subjects. */
  subjectOf(raw: unknown, envelope: PayloadItem["envelope"]): string | null;
  /** The number of the attempt that is under way, or 0 outside one. */
  attempt: number;
}

export function openRequest(
  origin: Origin,
  source: Source | undefined,
  payload: PayloadReader,
  attempt = 0,
): OpenRequest {
  const present = Object.entries(origin.headers).filter(([, value]) => value !== null);
  const headers = Object.fromEntries(present) as Record<string, string>;
  const { tenant } = origin;
  const contextOf = rememberLast((envelope: PayloadItem["envelope"]): RequestContext => {
    const itemContext: ItemContext = { headers, envelope: undefined, ...(tenant && { tenant }) };
    lazyMember(itemContext, "envelope", () => envelope?.());
    const eventContext = new EventContext(itemContext, source?.event?.volatile);
    return { itemContext, eventContext, isList: payload.isList, receivedAt: origin.receivedAt };
  });
  const hashOf = subjectHasher();
  const subjectOf = (raw: unknown, envelope: PayloadItem["envelope"]): string | null => {
    const inherited = origin.layout?.subject;
    if (!source?.subject) return inherited ?? null;
    const named = identifier(select(source.subject, raw, contextOf(envelope).itemContext));
    return named === null ? (inherited ?? NO_SUBJECT) : hashOf(named, tenant);
  };
  return { origin, source, payload, contextOf, subjectOf, attempt };
}

/** An item to evaluate, with what is on record about it. */
export interface WantedItem extends Place {
  /** An operator's text in the place of the item's own. */
  edit?: string | null;
  previous?: Outcome;
  waitedFor?: string | null;
  /** As in `Entry`. Without one, a wait would begin now. */
  deadlineAt?: number | null;
  /** It keeps its place among the entries, and asks for nothing. */
  isSkipped?: boolean;
}

/** The items of a request from `start` up to `end`. */
export function itemsBetween(requestSeq: number, start: number, end: number): WantedItem[] {
  return Array.from({ length: end - start }, (_, at) => ({ requestSeq, itemIndex: start + at }));
}

/**
 * The one way from payloads to evaluated items, for the consumer, replays, previews and the drill.
 * It returns the first of the wanted items, up to the one that passes `maxChars`. An item whose
 * payload or source is gone asks for nothing. The items of one request must stand together.
 */
export async function evaluateItems(
  requests: ReadonlyMap<number, OpenRequest>,
  wanted: readonly WantedItem[],
  now: number,
  { maxChars = MAX_CHUNK_CHARS, pause }: { maxChars?: number; pause?: () => Promise<void> } = {},
): Promise<Entry[]> {
  const entries: Entry[] = [];
  let charsLeft = maxChars;
  for (const [requestSeq, items] of Map.groupBy(wanted, ({ requestSeq }) => requestSeq)) {
    const open = requests.get(requestSeq);
    const read = await open?.payload.read(
      items.map(({ itemIndex }) => itemIndex),
      charsLeft,
    );
    for (const [position, item] of items.entries()) {
      if (charsLeft <= 0 || position === read?.length) return entries;
      const own = read?.[position] ?? GONE;
      const content = item.edit ? { ...own, text: item.edit, fault: undefined } : own;
      charsLeft -= content.text.length;
      entries.push(entryOf(open, item, content, now));
      if (pause && entries.length % ITEMS_PER_PAUSE === 0) await pause();
    }
  }
  return entries;
}

function entryOf(
  open: OpenRequest | undefined,
  item: WantedItem,
  content: PayloadItem,
  now: number,
): Entry {
  const {
    requestSeq,
    itemIndex,
    previous = null,
    deadlineAt = now + (open?.source?.waitMs ?? 0),
  } = item;
  const parsed = open?.source && !item.isSkipped ? parseItem(content) : undefined;
  // Ahead of the user's code, which may change the raw item.
  const subject = (parsed && open?.subjectOf(parsed.raw, content.envelope)) ?? null;
  const evaluation =
    open?.source && parsed
      ? evaluate(open.source, parsed, itemIndex, open.contextOf(content.envelope))
      : NOTHING;
  // A rebuild gives no `previous`, and runs only edits that have taken effect.
  const isOpenEdit = previous !== null && Boolean(item.edit);
  return {
    source: open?.origin.source ?? "",
    tenant: open?.origin.tenant ?? null,
    requestId: open?.origin.id ?? "",
    requestSeq,
    itemIndex,
    attempt: open?.attempt ?? 0,
    evaluation: isOpenEdit && open?.source ? rejectIfIgnored(evaluation, open.source) : evaluation,
    subject,
    previous,
    isOpenEdit,
    waitedFor: item.waitedFor ?? null,
    deadlineAt,
  };
}

/** An ignored item is no dead letter, so a typo in an edit's type would close it for good. */
function rejectIfIgnored(evaluation: Evaluation, source: Source): Evaluation {
  const { event, actions } = evaluation;
  if (evaluation.rejection || actions.length > 0) return evaluation;
  const types = source.event?.types;
  const cause =
    event?.type && types?.includes(event.type) === false
      ? `its type is none of ${types.join(", ")}`
      : "the handler asks for nothing";
  return rejected(event, rejection("edit_without_effect", `The edit would be ignored: ${cause}.`));
}
