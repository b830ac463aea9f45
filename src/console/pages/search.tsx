import type { FC } from "hono/jsx";
import type { Arrival } from "../../admin/trace/arrivals.ts";
import { type Trace, trace, traceInputSchema } from "../../admin/trace/trace.ts";
import { type Pages, queryOf } from "../context.ts";
import { counted } from "../format.ts";
import { requestLink, searchLink } from "../links.ts";
import { Card, Empty, Notice } from "../parts/blocks.tsx";
import { Page } from "../parts/page.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { Pager } from "../parts/table.tsx";
import {
  attemptEntry,
  deliveryEntries,
  Reason,
  ReplyTo,
  RowName,
  Timeline,
  type TimelineEntry,
} from "../parts/timeline.tsx";
import { Badge, Moment, RequestLink, SubjectLink, toneOf } from "../parts/values.tsx";

export function addSearch(pages: Pages): void {
  pages.get("/search", async (c) => {
    const { q, cursor } = queryOf(c);
    if (q === undefined) {
      return c.render(<Page title="Search" lead="Enter a requestId, event id or entity key." />);
    }
    const input = parse(traceInputSchema, { q, cursor });
    const found = input.ok ? await trace(c.env.context, input.value) : input;
    if (!found.ok) return showRefusal(c, found);
    const { request, arrivals, pruned, nextCursor } = found.value;
    const entries = entriesOf(found.value);
    return c.render(
      <Page
        title="Timeline of"
        code={q}
        lead={arrivals.length > 0 && `${counted(arrivals.length, "arrival")}. Times are UTC.`}
      >
        {request && (
          <Notice tone="quiet">
            This is a request to {request.source} with {counted(request.counts.received, "item")},
            and it is <Badge state={request.status} />.{" "}
            <a href={requestLink(request.requestId)}>Open its receipt and payload</a>.
          </Notice>
        )}
        {pruned.map((entry) => (
          <Notice tone="quiet">
            The ledger of {entry.source} has this event as <Badge state={entry.outcome} /> at{" "}
            <Moment at={entry.processedAt} />. Its request is past retention.
          </Notice>
        ))}
        {entries.length > 0 && (
          <Card>
            <Timeline of={entries} />
          </Card>
        )}
        {entries.length + pruned.length === 0 && <NothingFound />}
        <Pager nextCursor={nextCursor} next="Later arrivals" />
      </Page>,
    );
  });
}

const NothingFound: FC = () => (
  <Card>
    <Empty title="Nothing has this requestId, event id or entity key">
      The match is exact. An event shows here once it has been processed, and an item with no event
      id only by its requestId.
    </Empty>
  </Card>
);

/** A request arrives and is attempted once, however many of its items were found. */
function entriesOf({ request, arrivals }: Trace): TimelineEntry[] {
  const all = [...arrivals, ...(request ? [request] : [])];
  const requests = new Map(all.map((one) => [one.requestId, one]));
  const receipts = [...requests.values()].flatMap(
    ({ requestId, source, receivedAt, attempts, replyTo }) => [
      {
        at: receivedAt,
        tone: "quiet" as const,
        what: (
          <>
            Request <RequestLink id={requestId} /> arrived at{" "}
            <SubjectLink kind="source" name={source} />
          </>
        ),
        more: replyTo && (
          <p>
            <ReplyTo origin={replyTo} />
          </p>
        ),
      },
      ...attempts
        .filter(({ error }) => error || requestId === request?.requestId)
        .map(attemptEntry),
    ],
  );
  return [...receipts, ...arrivals.flatMap(itemEntries)];
}

function itemEntries(arrival: Arrival): TimelineEntry[] {
  const runs = [...arrival.earlier, arrival].map(
    (run): TimelineEntry => ({
      at: run.processedAt,
      tone: toneOf(run.outcome),
      what: (
        <>
          <strong>{arrival.eventType ?? `Item ${arrival.index}`}</strong>{" "}
          <Badge state={run.outcome} />
        </>
      ),
      more: (
        <>
          <Identity arrival={arrival} />
          {run.error && <Reason error={run.error} />}
          {run === arrival && <Remarks arrival={arrival} />}
        </>
      ),
    }),
  );
  const { discardedAt: at, index } = arrival;
  const discards: TimelineEntry[] = at
    ? [{ at, tone: "quiet", what: `Item ${index} was discarded` }]
    : [];
  return [...runs, ...discards, ...arrival.deliveries.flatMap(deliveryEntries)];
}

const Identity: FC<{ arrival: Arrival }> = ({ arrival: { eventId, entity, index, requestId } }) => (
  <p class="muted">
    {Object.entries({ event: eventId, entity }).map(
      ([label, key]) =>
        key !== null && (
          <>
            {label} <a href={searchLink(key)}>{key}</a> ·{" "}
          </>
        ),
    )}
    item {index} of <RequestLink id={requestId} />
  </p>
);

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
    {arrival.edited && <p>An operator edited this item.</p>}
  </>
);
