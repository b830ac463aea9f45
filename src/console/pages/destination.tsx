import type { FC } from "hono/jsx";
import {
  type BlockedKey,
  blockedKeyQuerySchema,
  listBlockedKeys,
} from "../../admin/deliveries/blocked-keys.ts";
import { describeSources } from "../../admin/sources/describe-sources.ts";
import { refuse } from "../../base/errors.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { status } from "../../monitor/status.ts";
import type { SourceStatus } from "../../monitor/status-schema.ts";
import { type Pages, queryOf } from "../context.ts";
import { counted, formatDuration, formatNumber, formatShare } from "../format.ts";
import { link } from "../links.ts";
import { Card, Facts, Figures, Notice } from "../parts/blocks.tsx";
import { REFRESH_SECONDS } from "../parts/page.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { destinationsOf, Lag, Secrets, SubjectPage } from "../parts/subject.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { Ago, Badge, Count, DeliveryLink, SubjectLink } from "../parts/values.tsx";

const IF_UNKNOWN = {
  retry: "Call again, with the same key",
  stop: "Stop, and wait for an operator",
};

/** Few, since the page refreshes, and counts the calls behind each. */
const SHOWN_BLOCKED_KEYS = 10;

const BLOCKED_KEY_COLUMNS: Column<BlockedKey>[] = [
  { head: "Order key", kind: "prose", cell: ({ orderKey }) => <code>{orderKey}</code> },
  { head: "Blocked by", cell: ({ blockedBy }) => <DeliveryLink id={blockedBy.key} /> },
  { head: "Its status", cell: ({ blockedBy }) => <Badge state={blockedBy.status} /> },
  { head: "Created", cell: ({ blockedBy }) => <Ago at={blockedBy.createdAt} /> },
  {
    head: "Calls behind it",
    kind: "number",
    cell: ({ waiting, hasMoreWaiting }) =>
      `${hasMoreWaiting ? "over " : ""}${formatNumber(waiting)}`,
  },
];

export function addDestination(pages: Pages): void {
  pages.get("/destinations/:name", async (c) => {
    const { context } = c.env;
    const name = c.req.param("name").toLowerCase();
    const now = await status(context);
    const subject = destinationsOf(now).find((one) => one.name === name);
    if (!subject) return showRefusal(c, refuse("not_found", "No destination has this name."));
    const destination = context.config.destinations.get(name);
    const description = describeSources(context).destinations.find((one) => one.name === name);
    const replies = now.sources.find((one) => one.name === context.config.replySources.get(name));
    const { cursor } = queryOf(c);
    const query = parse(blockedKeyQuerySchema, {
      destination: name,
      cursor,
      limit: SHOWN_BLOCKED_KEYS,
    });
    if (!query.ok) return showRefusal(c, query);
    const blocked = subject.blocked > 0 ? await listBlockedKeys(context, query.value) : null;
    const pauses = destination?.retryDelaysMs.map((ms) => formatNumber(ms / MINUTE_MS)).join(", ");
    return c.render(
      <SubjectPage status={now} subject={subject} refreshSeconds={REFRESH_SECONDS}>
        {subject.held && <Notice tone="warn">Deliveries are held. {subject.held.detail}</Notice>}
        <Card padded>
          <Figures
            of={{
              Lag: <Lag subject={subject} />,
              Backlog: <Count value={subject.backlog} />,
              Blocked: subject.blocked > 0 && <Count value={subject.blocked} tone="warn" />,
              "Dead letters": <Count value={subject.deadLetters} tone="bad" />,
              "Failed, 15 min": formatShare(subject.shares.error),
              "Retried, 15 min": formatShare(subject.shares.retry),
              "Delivered so far": <Count value={subject.totals.delivered} />,
            }}
          />
        </Card>
        {blocked?.ok && (
          <>
            <Card title="Blocked order keys" aside={<small>the oldest blocker first</small>}>
              <Table
                rows={blocked.value.blockedKeys}
                columns={BLOCKED_KEY_COLUMNS}
                empty="None on this page"
              />
            </Card>
            <Pager nextCursor={blocked.value.nextCursor} next="More keys" />
          </>
        )}
        {replies && <Replies source={replies} />}
        {destination && description && (
          <Card title="Settings" padded>
            <Facts
              of={{
                Variables: <Secrets secrets={description.secrets} />,
                Signature: destination.secret ? "Standard Webhooks" : "None",
                Timeout: formatDuration(destination.timeoutMs),
                Retries: pauses ? `After pauses of ${pauses} minutes` : "None",
                "With no answer": IF_UNKNOWN[destination.ifUnknown],
                "Calls at once": destination.concurrency,
                "Calls a second":
                  Number.isFinite(destination.callsPerSecond) && destination.callsPerSecond,
                "Given up after":
                  Number.isFinite(destination.maxAgeMs) && formatDuration(destination.maxAgeMs),
              }}
            />
          </Card>
        )}
      </SubjectPage>,
    );
  });
}

const Replies: FC<{ source: SourceStatus }> = ({ source }) => {
  const filter = { source: source.name };
  return (
    <Card title="Replies" aside={<a href={link("/requests", filter)}>All replies</a>} padded>
      <Facts
        of={{
          "Go to": <SubjectLink kind="source" name={source.name} />,
          "Its state": <Badge state={source.state} />,
          "Last reply": <Ago at={source.lastRequestAt} />,
          "Dead letters": (
            <a href={link("/dead-letters", filter)}>{counted(source.deadLetters, "dead letter")}</a>
          ),
        }}
      />
    </Card>
  );
};
