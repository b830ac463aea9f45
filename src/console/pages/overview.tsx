import type { FC } from "hono/jsx";
import prettyBytes from "pretty-bytes";
import { series } from "../../monitor/series.ts";
import { status } from "../../monitor/status.ts";
import type { Status } from "../../monitor/status-schema.ts";
import type { Pages } from "../context.ts";
import { counted, formatShare } from "../format.ts";
import { link } from "../links.ts";
import { Card, Notice } from "../parts/blocks.tsx";
import { Charts, SpanTabs, spanOf } from "../parts/charts.tsx";
import { Alerts, Concerns } from "../parts/concerns.tsx";
import { FirstRequest } from "../parts/first-request.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import { SpoolCard } from "../parts/spool.tsx";
import { destinationsOf, Lag, lastActivityOf, type Subject, sourcesOf } from "../parts/subject.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Ago, Badge, Count, Moment, SubjectLink } from "../parts/values.tsx";

const DATABASE_COLUMNS: Column<NonNullable<Status["databases"]>[number]>[] = [
  { head: "Database", cell: ({ name }) => <code>{name}</code> },
  { head: "State", cell: ({ isUp }) => <Badge state={isUp ? "up" : "down"} /> },
  { head: "Size", kind: "number", cell: ({ bytes }) => bytes !== null && prettyBytes(bytes) },
  {
    head: "Backlog",
    kind: "number",
    cell: ({ backlog }) => backlog !== null && <Count value={backlog} />,
  },
  { head: "Last sweep", kind: "number", cell: ({ isUp, sweptAt }) => isUp && <Ago at={sweptAt} /> },
];

export function addOverview(pages: Pages): void {
  pages.get("/", async (c) => {
    const span = spanOf(c);
    const [now, history] = await Promise.all([
      status(c.env.context),
      series(c.env.context, { span }),
    ]);
    const isHolding = Boolean(now.spool?.requests);
    const isWhole = now.databases?.every(({ isUp }) => isUp) ?? true;
    const isNew =
      isWhole && !isHolding && now.sources.every(({ lastRequestAt }) => lastRequestAt === null);
    return c.render(
      <Page
        title="Overview"
        lead={<AsOf status={now} />}
        actions={!isNew && <SpanTabs span={span} />}
        refreshSeconds={REFRESH_SECONDS}
      >
        <Alerts alerts={now.alerts} erasures={now.erasures} />
        <Concerns concerns={now.concerns} erasures={now.erasures} />
        {isHolding && <SpoolCard spool={now.spool} />}
        {isNew ? (
          <FirstRequest />
        ) : (
          <>
            {now.allIsWell && <AllIsWell status={now} />}
            <Charts series={history} withDeliveries={now.destinations.length > 0} />
          </>
        )}
        <Subjects title="Source" subjects={sourcesOf(now)} />
        <Subjects title="Destination" subjects={destinationsOf(now)} />
        {now.databases && (
          <Card>
            <Table rows={now.databases} columns={DATABASE_COLUMNS} />
          </Card>
        )}
      </Page>,
    );
  });
}

const AsOf: FC<{ status: Status }> = ({ status }) => (
  <>
    As of <Moment at={status.at} /> UTC · last sweep <Ago at={status.sweptAt} /> ·{" "}
    {status.databases ? "databases" : "database"} {prettyBytes(status.databaseBytes)}
  </>
);

const AllIsWell: FC<{ status: Status }> = ({ status: { sources, destinations, erasures } }) => {
  const backlog = [...sources, ...destinations].reduce((count, one) => count + one.backlog, 0);
  const waiting = sources.reduce((count, { totals }) => count + totals.items.waiting, 0);
  return (
    <Notice tone="good">
      <strong class="toned">All is well.</strong> No alerts, no dead letters, and{" "}
      {backlog === 0 ? "no backlog" : `${counted(backlog, "piece")} of work under way`}.
      {waiting > 0 && ` ${counted(waiting, "item waits", "items wait")} for a row.`}
      {erasures.running > 0 &&
        ` ${counted(erasures.running, "erasure is", "erasures are")} running.`}
    </Notice>
  );
};

const Subjects: FC<{ title: string; subjects: Subject[] }> = (props) => {
  if (props.subjects.length === 0) return null;
  const columns: Column<Subject>[] = [
    { head: props.title, cell: ({ kind, name }) => <SubjectLink kind={kind} name={name} /> },
    { head: "State", cell: ({ state }) => <Badge state={state} /> },
    { head: "Lag", kind: "number", cell: (subject) => <Lag subject={subject} /> },
    { head: "Backlog", kind: "number", cell: ({ backlog }) => <Count value={backlog} /> },
    { head: "Dead letters", kind: "number", cell: (subject) => <DeadLetters subject={subject} /> },
    {
      head: "Errors, 15 min",
      kind: "number",
      cell: ({ shares }) => (
        <span class={shares.error ? "" : "muted"}>{formatShare(shares.error)}</span>
      ),
    },
    { head: "Last activity", kind: "number", cell: (row) => <Ago at={lastActivityOf(row)} /> },
  ];
  return (
    <Card>
      <Table rows={props.subjects} columns={columns} even />
    </Card>
  );
};

const DeadLetters: FC<{ subject: Subject }> = ({ subject: { kind, name, deadLetters } }) => {
  const count = <Count value={deadLetters} tone="bad" />;
  return deadLetters === 0 ? count : <a href={link("/dead-letters", { [kind]: name })}>{count}</a>;
};
