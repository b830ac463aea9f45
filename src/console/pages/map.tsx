import type { FC } from "hono/jsx";
import { describeSources, type Sources } from "../../admin/sources/describe-sources.ts";
import { type Status, status } from "../../monitor/status.ts";
import type { Pages } from "../context.ts";
import { formatNumber } from "../format.ts";
import { Card, Empty } from "../parts/blocks.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import {
  destinationsOf,
  lastActivityOf,
  State,
  type Subject,
  sourcesOf,
} from "../parts/subject.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Ago, SubjectLink } from "../parts/values.tsx";

const TARGET_COLUMNS: Column<Sources["targets"][number]>[] = [
  { head: "Table", cell: ({ table }) => <code>{table}</code> },
  { head: "Key", kind: "prose", cell: ({ key }) => <code>{key.join(", ")}</code> },
  { head: "Stamp", cell: ({ stamp }) => (stamp ? <code>{stamp}</code> : <small>none</small>) },
  { head: "Columns", kind: "prose", cell: ({ columns }) => <code>{columns.join(", ")}</code> },
];

export function addMap(pages: Pages): void {
  pages.get("/map", async (c) => {
    const now = await status(c.env.context);
    const { targets } = describeSources(c.env.context);
    const tables = new Set(targets.map(({ table }) => table));
    const destinations = destinationsOf(now);
    return c.render(
      <Page
        title="Map"
        lead="Where items come from, and where they go."
        refreshSeconds={REFRESH_SECONDS}
      >
        <Card title="Sources and destinations">
          <div class="map">
            <Nodes name="Sources" status={now} subjects={sourcesOf(now)} />
            <Wires count={now.sources.length} toHub />
            <div class="node hub">
              <strong>Sluice</strong>
              {[...tables].map((table) => (
                <code class="muted">{table}</code>
              ))}
            </div>
            <Wires count={destinations.length} />
            {destinations.length > 0 ? (
              <Nodes name="Destinations" status={now} subjects={destinations} />
            ) : (
              <Empty title="No destinations">No handler calls an outside system.</Empty>
            )}
          </div>
        </Card>
        <Card title="Targets">
          <Table rows={targets} columns={TARGET_COLUMNS} empty="No targets" />
        </Card>
      </Page>,
    );
  });
}

const Nodes: FC<{ name: string; status: Status; subjects: Subject[] }> = (nodes) => (
  <ul aria-label={nodes.name}>
    {nodes.subjects.map((subject) => (
      <li>
        <div class="node">
          <div class="heading">
            <strong>
              <SubjectLink kind={subject.kind} name={subject.name} />
            </strong>
            <State status={nodes.status} subject={subject} />
          </div>
          <small>
            {subject.kind} · backlog {formatNumber(subject.backlog)} · last active{" "}
            <Ago at={lastActivityOf(subject)} />
          </small>
        </div>
      </li>
    ))}
  </ul>
);

/** Nodes share their column's height equally, so node `n` has its middle at `n + 0.5`. */
const Wires: FC<{ count: number; toHub?: boolean }> = ({ count, toHub }) => (
  <svg viewBox={`0 0 2 ${count}`} preserveAspectRatio="none" aria-hidden="true">
    {Array.from({ length: count }, (_, node) => {
      const [from, to] = toHub ? [node + 0.5, count / 2] : [count / 2, node + 0.5];
      return <path d={`M0 ${from} C1 ${from} 1 ${to} 2 ${to}`} />;
    })}
  </svg>
);
