import type { FC } from "hono/jsx";
import prettyBytes from "pretty-bytes";
import type { Health } from "../../monitor/health.ts";
import { series } from "../../monitor/series.ts";
import { type Status, status } from "../../monitor/status.ts";
import type { Pages } from "../context.ts";
import { counted, formatShare, words } from "../format.ts";
import { link } from "../links.ts";
import { Card, Notice } from "../parts/blocks.tsx";
import { Charts, SpanTabs, spanOf } from "../parts/charts.tsx";
import { FirstRequest } from "../parts/first-request.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import {
  Alerts,
  destinationsOf,
  Lag,
  lastActivityOf,
  State,
  type Subject,
  sourcesOf,
  stateOf,
} from "../parts/subject.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Ago, Count, Moment, SubjectLink } from "../parts/values.tsx";

const PROBLEMS: Record<Health["problems"][number], string> = {
  database_unreachable: "The database does not answer.",
  sweep_stopped:
    "The sweep has stopped, so lost work is not picked up and no alert can fire. " +
    "Check the Worker's cron trigger and its log.",
  work_stuck: "Work is due and is not moving. Check the queues' consumers.",
};

export function addOverview(pages: Pages): void {
  pages.get("/", async (c) => {
    const span = spanOf(c);
    const [now, history] = await Promise.all([
      status(c.env.context),
      series(c.env.context, { span }),
    ]);
    const isNew = now.sources.every(({ lastRequestAt }) => lastRequestAt === null);
    return c.render(
      <Page
        title="Overview"
        lead={<AsOf status={now} />}
        actions={!isNew && <SpanTabs span={span} />}
        refreshSeconds={REFRESH_SECONDS}
      >
        {now.health.problems.map((problem) => (
          <Notice tone="bad">{PROBLEMS[problem]}</Notice>
        ))}
        <Alerts alerts={now.alerts} />
        {isNew ? (
          <FirstRequest />
        ) : (
          <>
            <Summary status={now} />
            <Charts series={history} withDeliveries={now.destinations.length > 0} />
          </>
        )}
        <Subjects title="Source" status={now} subjects={sourcesOf(now)} />
        <Subjects title="Destination" status={now} subjects={destinationsOf(now)} />
      </Page>,
    );
  });
}

const AsOf: FC<{ status: Status }> = ({ status }) => (
  <>
    As of <Moment at={status.at} /> UTC · last sweep <Ago at={status.sweptAt} /> · database{" "}
    {prettyBytes(status.databaseBytes)}
  </>
);

/** Alerts lag by up to a minute and can be turned off, so "all is well" also checks each subject. */
const Summary: FC<{ status: Status }> = ({ status }) => {
  if (status.alerts.length > 0 || status.health.status !== "ok") return null;
  const subjects = [...sourcesOf(status), ...destinationsOf(status)];
  const concerns = subjects
    .filter((subject) => subject.paused || subject.backlog + subject.deadLetters > 0)
    .map((subject) => ({ name: subject.name, state: stateOf(status, subject) }))
    .filter(({ state }) => state !== "ok" && state !== "unused")
    .map(({ name, state }) => `${name} (${words(state)})`);
  if (concerns.length > 0) {
    return <Notice tone="warn">No alert is firing, but look at {concerns.join(", ")}.</Notice>;
  }
  const backlog = subjects.reduce((count, subject) => count + subject.backlog, 0);
  return (
    <Notice tone="good">
      <strong class="toned">All is well.</strong> No alerts, no dead letters, and{" "}
      {backlog === 0 ? "no backlog" : `${counted(backlog, "piece")} of work under way`}.
    </Notice>
  );
};

const Subjects: FC<{ title: string; status: Status; subjects: Subject[] }> = (props) => {
  if (props.subjects.length === 0) return null;
  const columns: Column<Subject>[] = [
    { head: props.title, cell: ({ kind, name }) => <SubjectLink kind={kind} name={name} /> },
    { head: "State", cell: (subject) => <State status={props.status} subject={subject} /> },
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
