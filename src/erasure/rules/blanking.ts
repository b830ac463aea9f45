import { type DeliveryStatus, FINISHED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import type { Outcome, RejectionCode } from "../../formats/outcomes.ts";
import { isFinal, type RequestStatus } from "../../formats/request.ts";

/** What is on record about an item. A plain record that was written has nothing. */
export interface ItemRecord {
  outcome: Outcome;
  code: RejectionCode | null;
  due: number;
  discardedAt: number | null;
  blanked: number;
}

/** A delivery of the item that still has its content. */
export interface UnblankedDelivery {
  status: DeliveryStatus;
  /** That of the first owed delivery of its order key, which may be this one. */
  leadingStatus: DeliveryStatus;
  /** Its destination is paused, backed off or not set up. */
  isHeld: boolean;
  /** Its reply names its own subjects, so it is marked only as it runs, which it has yet to do. */
  awaitsReply: boolean;
}

interface Copies<Delivery> {
  request: { status: RequestStatus; cursor: number; itemCount: number };
  itemIndex: number;
  record: ItemRecord | undefined;
  deliveries: readonly Delivery[];
}

interface Terms {
  /** An erasure waits for the item, so work that is stuck is given up. A later item's is not. */
  givesUp: boolean;
  /** Other items of the subjects are about to run, and may bring the row that this one waits for. */
  mayBeWoken: boolean;
}

export interface Blanking<Delivery> {
  /** Its text in the payload, and its record. */
  blanksItem: boolean;
  /** It runs once more, which rejects it, since it is blank by then. */
  endsWait: boolean;
  discards: boolean;
  /** It had yet to take effect, and now never will. */
  isGivenUp: boolean;
  cancelled: Delivery[];
  /** Those that are finished, and the cancelled ones. */
  blankedDeliveries: Delivery[];
  /** Nothing is left to come back for. */
  isDone: boolean;
}

const NOT_YET = {
  blanksItem: false,
  endsWait: false,
  discards: false,
  isGivenUp: false,
  cancelled: [],
  blankedDeliveries: [],
  isDone: false,
};

/**
 * What to do now with the copies of one item. Nothing is blanked under a consumer, or before it has
 * had its chance to run. A call keeps all its content until it is delivered or cancelled.
 */
export function decideBlanking<Delivery extends UnblankedDelivery>(
  { request, itemIndex, record, deliveries }: Copies<Delivery>,
  { givesUp, mayBeWoken }: Terms,
): Blanking<Delivery> {
  const canRun = request.status === "waiting";
  if (!canRun && !isFinal(request.status)) return NOT_YET;
  const isOpen = record?.discardedAt === null;
  const isWaiting = isOpen && record.outcome === "waiting";
  const isUnrun = Boolean(record?.due) || (itemIndex >= request.cursor && request.itemCount > 0);
  if ((isWaiting || isUnrun) && !givesUp) return NOT_YET;
  if (isWaiting && canRun && mayBeWoken) return NOT_YET;

  const discards = givesUp && isOpen && record.outcome === "rejected";
  const cancelled = deliveries.filter((delivery) => givesUp && isStuck(delivery));
  const blankedDeliveries = deliveries.filter(
    (one) => (isFinished(one) && !one.awaitsReply) || cancelled.includes(one),
  );
  return {
    blanksItem: !record?.blanked,
    endsWait: isWaiting,
    discards,
    isGivenUp: (isWaiting || isUnrun || discards) && record?.code !== "erased",
    cancelled,
    blankedDeliveries,
    isDone: !(isWaiting && canRun) && blankedDeliveries.length === deliveries.length,
  };
}

function isFinished({ status }: UnblankedDelivery): boolean {
  return FINISHED_DELIVERY_STATUSES.some((finished) => finished === status);
}

/** A call in flight is never touched, and one that is about to go is let go whole. */
function isStuck(delivery: UnblankedDelivery): boolean {
  const { status, leadingStatus, isHeld } = delivery;
  if (isFinished(delivery) || status === "sending") return false;
  return isHeld || (leadingStatus !== "queued" && leadingStatus !== "sending");
}
