import type { Context } from "../engine/context.ts";
import type { Place } from "../formats/stamp.ts";
import { type StoredRequest, selectRequestsAt } from "../inbox/requests.ts";
import { needsConsumer } from "../inbox/state.ts";
import type { ToBlank } from "../inbox/to-blank.ts";
import { selectDestinationStates, stateIn } from "../outbox/destinations.ts";
import { holdOf } from "../outbox/show-deliveries.ts";
import { isPaused, selectPaused } from "../platform/pauses.ts";
import {
  type DeliveryCopy,
  type StoredRecord,
  selectDeliveryCopies,
  selectItemRecords,
} from "./blank-sql.ts";
import { type Blanking, decideBlanking } from "./rules/blanking.ts";

/** An item to be blanked, with what is to be done about it now. */
export interface DecidedItem<Mark extends Place = ToBlank> extends Blanking<DeliveryCopy> {
  mark: Mark;
  request: StoredRequest;
  record: StoredRecord | undefined;
  deliveries: DeliveryCopy[];
}

export function replyNamesSubjects({ config }: Context, { replySource }: DeliveryCopy): boolean {
  return config.sources.get(replySource ?? "")?.subject !== undefined;
}

/** One call. An item whose request has been pruned is left out: its copies went with that. */
export async function decideItems<Mark extends Place & { erasureSeq: number | null }>(
  context: Context,
  marks: readonly Mark[],
  /** A preview counts a waiting item as given up, though its row may yet come. */
  { isPreview = false } = {},
): Promise<DecidedItem<Mark>[]> {
  const [requests, records, copies, paused, ...states] = await context.db.batch([
    selectRequestsAt([...new Set(marks.map(({ requestSeq }) => requestSeq))]),
    selectItemRecords(marks),
    selectDeliveryCopies(marks),
    selectPaused("source"),
    ...selectDestinationStates(),
  ]);
  const held = new Set<string>();
  for (const name of new Set(copies.map(({ destination }) => destination))) {
    if (await holdOf(context, name, stateIn(states, name))) held.add(name);
  }
  const mayBeWoken =
    !isPreview &&
    requests.some(
      (request) =>
        (request.status === "queued" || request.status === "processing") &&
        !isPaused(paused, request),
    );
  const placeOf = ({ requestSeq, itemIndex }: Place): string => `${requestSeq} ${itemIndex}`;
  const bySeq = new Map(requests.map((request) => [request.seq, request]));
  const recordAt = new Map(records.map((record) => [placeOf(record), record]));
  const copiesAt = Map.groupBy(copies, placeOf);

  return marks.flatMap((mark) => {
    const request = bySeq.get(mark.requestSeq);
    if (!request) return [];
    const record = recordAt.get(placeOf(mark));
    const deliveries = (copiesAt.get(placeOf(mark)) ?? []).map((copy) => ({
      ...copy,
      isHeld: held.has(copy.destination),
      awaitsReply:
        copy.replyStatus !== null &&
        needsConsumer({ status: copy.replyStatus }) &&
        replyNamesSubjects(context, copy),
    }));
    const copiesOfItem = { request, itemIndex: mark.itemIndex, record, deliveries };
    const terms = { givesUp: mark.erasureSeq !== null, mayBeWoken };
    return { mark, ...copiesOfItem, ...decideBlanking(copiesOfItem, terms) };
  });
}
