import type { FC } from "hono/jsx";
import type { Arrival } from "../../admin/trace/arrivals.ts";
import type { Trace } from "../../admin/trace/trace.ts";
import type { Delivery } from "../../outbox/show-deliveries.ts";
import { counted, formatNumber } from "../format.ts";
import { itemLink, searchLink } from "../links.ts";
import { Code } from "./blocks.tsx";
import { RowName } from "./rows.tsx";
import {
  attemptEntry,
  deliveryEntries,
  Reason,
  ReplyTo,
  type TimelineEntry,
  Unkept,
} from "./timeline.tsx";
import { Badge, Moment, RequestLink, Sender, toneOf } from "./values.tsx";

/** A request arrives and is attempted once, however many of its items were found. */
export function traceEntries({ request, arrivals }: Trace): TimelineEntry[] {
  const all = [...arrivals, ...(request ? [request] : [])];
  const requests = new Map(all.map((one) => [one.requestId, one]));
  const receipts = [...requests.values()].flatMap(
    ({ requestId, source, tenant, receivedAt, attempts, replyTo }) => [
      {
        at: receivedAt,
        tone: "quiet" as const,
        what: (
          <>
            Request <RequestLink id={requestId} /> arrived at <Sender of={{ source, tenant }} />
          </>
        ),
        more: (
          <>
            {replyTo && (
              <p>
                <ReplyTo origin={replyTo} />
              </p>
            )}
            <Unkept of={attempts} noun="attempt" />
          </>
        ),
      },
      ...attempts
        .filter(({ error }) => error || requestId === request?.requestId)
        .map(attemptEntry),
    ],
  );
  // A reply that has an arrival of its own here is not announced by its delivery as well.
  const withoutShownReply = (delivery: Delivery): Delivery =>
    requests.has(delivery.reply?.requestId ?? "") ? { ...delivery, reply: null } : delivery;
  const ofItems = arrivals.flatMap((arrival) => [
    ...itemEntries(arrival),
    ...arrival.deliveries.map(withoutShownReply).flatMap(deliveryEntries),
  ]);
  return [...receipts, ...ofItems];
}

function itemEntries(arrival: Arrival): TimelineEntry[] {
  const runs = [...arrival.earlier, arrival].map(
    (run, position): TimelineEntry => ({
      at: run.processedAt,
      tone: toneOf(run.outcome),
      what: (
        <>
          <strong>{titleOf(arrival)}</strong> <Badge state={run.outcome} />
        </>
      ),
      more: (
        <>
          <Identity arrival={arrival} />
          {position === 0 && arrival.mayLackEarlier && (
            <small>It may have run before this. Only its latest runs are kept.</small>
          )}
          {run.error && <Reason error={run.error} />}
          {run === arrival && <Said arrival={arrival} />}
          {run === arrival && <Remarks arrival={arrival} />}
        </>
      ),
    }),
  );
  const { discardedAt: at, index } = arrival;
  return at ? [...runs, { at, tone: "quiet", what: `Item ${index} was discarded` }] : runs;
}

function titleOf({ eventType, eventId, replyTo, index }: Arrival): string {
  if (eventType !== null) return eventType;
  if (replyTo) return replyTo.destination ? `Reply from ${replyTo.destination}` : "Reply";
  return eventId === null ? `Item ${index}` : "Event";
}

const Identity: FC<{ arrival: Arrival }> = ({ arrival }) => {
  const { eventId, entity, index, requestId, textState } = arrival;
  return (
    <p class="muted">
      {Object.entries({ event: eventId, entity }).map(
        ([label, key]) =>
          key !== null && (
            <>
              {label} <a href={searchLink(key)}>{key}</a> ·{" "}
            </>
          ),
      )}
      {textState === "pruned" || textState === "erased" ? (
        `item ${index}`
      ) : (
        <a href={itemLink(requestId, index)}>item {index}</a>
      )}{" "}
      of <RequestLink id={requestId} />
    </p>
  );
};

const Said: FC<{ arrival: Arrival }> = ({
  arrival: { text, textState, edited, requestId, index },
}) => {
  const open = <a href={itemLink(requestId, index)}>Open the item</a>;
  if (textState === "erased") return <p>What it said was erased with its subject's data.</p>;
  if (textState === "pruned") return <p>Retention has removed what it said.</p>;
  if (text === null) return <p>What it said was not read for this page. {open}.</p>;
  return (
    <>
      {edited && <p>An operator edited this item. This is the edit:</p>}
      <Code text={spaced(text)} />
      {textState === "cut" && (
        <p class="muted">
          These are its first {counted(text.length, "character")}. {open}.
        </p>
      )}
    </>
  );
};

/** Lets compact JSON wrap between its members. It is not parsed, since it may be cut or invalid. */
function spaced(json: string): string {
  return json.replace(/"(?:[^"\\]|\\.)*"?|,(?!\s)/g, (token) => (token === "," ? ", " : token));
}

const Remarks: FC<{ arrival: Arrival }> = ({ arrival: { ledger, waitsFor, ...arrival } }) => (
  <>
    {ledger && (ledger.requestId !== arrival.requestId || ledger.index !== arrival.index) && (
      <p>
        The copy that counted is item {ledger.index} of <RequestLink id={ledger.requestId} />.
      </p>
    )}
    {waitsFor && (
      <p>
        It waits for the row <RowName row={waitsFor} />
        {waitsFor.until && (
          <>
            {" until "}
            <Moment at={waitsFor.until} />
          </>
        )}
        .
      </p>
    )}
    {arrival.flagged && (
      <p class="toned warn">
        Flagged: the business key <code>{JSON.stringify(arrival.flagged)}</code> was already used,
        for other actions.
      </p>
    )}
    {arrival.tie && <p>It met other content at an equal version, so receipt order decided.</p>}
    {arrival.deliveryCount > arrival.deliveries.length && (
      <p class="toned warn">
        Only the first {formatNumber(arrival.deliveries.length)} of its{" "}
        {formatNumber(arrival.deliveryCount)} deliveries are shown.
      </p>
    )}
  </>
);
