import type { FC } from "hono/jsx";
import type { Match } from "../../admin/trace/match-ids.ts";
import { type Trace, trace, traceInputSchema } from "../../admin/trace/trace.ts";
import { hasTenants } from "../../define/config.ts";
import { type Pages, queryOf } from "../context.ts";
import { capitalised, counted } from "../format.ts";
import { deliveryLink, link, replayLink, requestLink, searchLink } from "../links.ts";
import { traceEntries } from "../parts/arrivals.tsx";
import { Card, Empty, Notice } from "../parts/blocks.tsx";
import { Hidden } from "../parts/field.tsx";
import { TenantField } from "../parts/filters.tsx";
import { Page } from "../parts/page.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { RowCells, RowName, Writer } from "../parts/rows.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { Timeline } from "../parts/timeline.tsx";
import { Badge, Moment } from "../parts/values.tsx";

const LINKS = { request: searchLink, delivery: deliveryLink, replay: replayLink };

const MATCH_COLUMNS: Column<Match>[] = [
  {
    head: "Id",
    kind: "prose",
    cell: ({ kind, id }) => (
      <a href={LINKS[kind](id)}>
        <code>{id}</code>
      </a>
    ),
  },
  { head: "Kind", cell: ({ kind }) => capitalised(kind) },
  { head: "Of", cell: ({ source, destination }) => destination ?? source },
  { head: "Status", cell: ({ status }) => <Badge state={status} /> },
  { head: "Created (UTC)", kind: "moment", cell: ({ createdAt }) => <Moment at={createdAt} /> },
];

export function addSearch(pages: Pages): void {
  pages.get("/search", async (c) => {
    const { q, tenant, cursor } = queryOf(c);
    if (q === undefined) {
      const lead = "Enter an event id, an entity key, or an id as the lists show it.";
      return c.render(<Page title="Search" lead={lead} />);
    }
    const input = parse(traceInputSchema, { q, tenant, cursor });
    const found = input.ok ? await trace(c.env.context, input.value) : input;
    if (!found.ok) return showRefusal(c, found);
    const { request, pruned, matches, incomplete, nextCursor } = found.value;
    c.set("unreachable", found.value.unreachable);
    if (request?.isSpooled) return c.redirect(requestLink(request.requestId), 303);
    const entries = traceEntries(found.value);
    const hasTimeline = entries.length + pruned.length > 0;
    const [only, ...others] = matches;
    if (only && others.length === 0 && !hasTimeline && only.kind !== "request") {
      return c.redirect(LINKS[only.kind](only.id), 303);
    }
    return c.render(
      <Page
        title={hasTimeline ? "Timeline of" : "Search for"}
        code={q}
        lead={leadOf(found.value, cursor === undefined)}
      >
        {hasTenants(c.env.context.config) && (
          <form class="filters">
            <Hidden fields={{ q }} />
            <TenantField />
            <button type="submit">Filter</button>
          </form>
        )}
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
        {incomplete.includes("pruned") && (
          <Notice tone="warn">
            The ledger has more entries with this id than these {pruned.length}.
          </Notice>
        )}
        {incomplete.includes("request") && (
          <Notice tone="warn">
            The bucket could not be asked, and may hold a request with this id.
          </Notice>
        )}
        {matches.length > 0 && (
          <Card
            title="Ids that start like this"
            footer={incomplete.includes("matches") && "There are more. Give more characters."}
          >
            <Table rows={matches} columns={MATCH_COLUMNS} />
          </Card>
        )}
        {entries.length > 0 && (
          <Card>
            <Timeline of={entries} />
          </Card>
        )}
        {!hasTimeline && matches.length === 0 && <NothingFound />}
        <Pager nextCursor={nextCursor} next="Later arrivals" />
        <NamedRows trace={found.value} />
      </Page>,
    );
  });
}

/** A page is never presented as the whole. */
function leadOf({ arrivals, nextCursor }: Trace, isFirstPage: boolean): string | undefined {
  if (arrivals.length === 0) return undefined;
  const count = counted(arrivals.length, "arrival");
  if (nextCursor === null) return `${isFirstPage ? count : `The last ${count}`}. Times are UTC.`;
  return `The ${isFirstPage ? "first" : "next"} ${count}. More follow on the next page. Times are UTC.`;
}

const NamedRows: FC<{ trace: Trace }> = ({ trace: { rows, incomplete } }) => {
  const mayLackRows = incomplete.includes("rows");
  if (rows.length === 0 && !mayLackRows) return null;
  const footer = mayLackRows && (
    <p>
      These items may name rows that are not shown here. <a href={link("/rows")}>Look one up</a>.
    </p>
  );
  return (
    <Card title="The rows as they stand" footer={footer}>
      <ul class="entries">
        {rows.map((row) => (
          <li class="stack tight">
            <p>
              <RowName row={row} />
            </p>
            <RowCells trace={row} />
            {row.writers.map((writer) => (
              <p class="muted">
                <Writer writer={writer} />
              </p>
            ))}
          </li>
        ))}
      </ul>
    </Card>
  );
};

const NothingFound: FC = () => (
  <Card>
    <Empty title="Nothing has this requestId, event id or entity key">
      An event id or entity key must match exactly. A requestId, delivery key or replay id needs its
      first eight characters. An event shows here once it has been processed, and a plain record
      under <a href={link("/rows")}>its row</a>. A request that is held in the bucket needs its
      whole id. The ids of an erased event are no longer known.
    </Empty>
  </Card>
);
