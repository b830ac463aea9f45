import type { FC } from "hono/jsx";
import { describeSources, type Sources } from "../../admin/sources/describe-sources.ts";
import { status } from "../../monitor/status.ts";
import type { Pages } from "../context.ts";
import { formatNumber } from "../format.ts";
import { Card, Empty } from "../parts/blocks.tsx";
import { Page, REFRESH_SECONDS } from "../parts/page.tsx";
import {
  destinationsOf,
  lastActivityOf,
  type Subject,
  SubjectLinks,
  sourcesOf,
} from "../parts/subject.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Ago, Badge, SubjectLink } from "../parts/values.tsx";

const TARGET_COLUMNS: Column<Sources["targets"][number]>[] = [
  { head: "Table", cell: ({ table }) => <code>{table}</code> },
  { head: "Key", kind: "prose", cell: ({ key }) => <code>{key.join(", ")}</code> },
  { head: "Stamp", cell: ({ stamp }) => (stamp ? <code>{stamp}</code> : <small>none</small>) },
  { head: "Columns", kind: "prose", cell: ({ columns }) => <code>{columns.join(", ")}</code> },
];

/** The names of a destination, and of the source to which its replies go. */
type ReplyEdge = Record<Subject["kind"], string>;

export function addMap(pages: Pages): void {
  pages.get("/map", async (c) => {
    const now = await status(c.env.context);
    const { targets } = describeSources(c.env.context);
    const tables = new Set(targets.map(({ table }) => table));
    const edges = [...c.env.context.config.replySources].map(
      ([destination, source]): ReplyEdge => ({ destination, source }),
    );
    // The replies' wires run along the bottom, so their ends come last.
    const inOrder = (subjects: Subject[]): Subject[] =>
      subjects.toSorted((a, b) => edgesOf(a, edges).length - edgesOf(b, edges).length);
    const [sources, destinations] = [inOrder(sourcesOf(now)), inOrder(destinationsOf(now))];
    return c.render(
      <Page
        title="Map"
        lead="Where items come from, and where they go."
        refreshSeconds={REFRESH_SECONDS}
      >
        <Card title="Sources and destinations">
          <div class="map">
            <Nodes name="Sources" subjects={sources} edges={edges} />
            <Wires subjects={sources} edges={edges} toHub />
            <div class="middle">
              <div class="node hub">
                <strong>Sluice</strong>
                {[...tables].map((table) => (
                  <code class="muted">{table}</code>
                ))}
              </div>
              {edges.length > 0 && <small class="replies">← replies</small>}
            </div>
            <Wires subjects={destinations} edges={edges} />
            {destinations.length > 0 ? (
              <Nodes name="Destinations" subjects={destinations} edges={edges} />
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

function edgesOf({ kind, name }: Subject, edges: readonly ReplyEdge[]): ReplyEdge[] {
  return edges.filter((edge) => edge[kind] === name);
}

interface Side {
  subjects: Subject[];
  edges: ReplyEdge[];
}

const Nodes: FC<Side & { name: string }> = (nodes) => (
  <ul aria-label={nodes.name}>
    {nodes.subjects.map((subject) => (
      <li>
        <div class="node">
          <div class="heading">
            <strong>
              <SubjectLink kind={subject.kind} name={subject.name} />
            </strong>
            <Badge state={subject.state} />
          </div>
          <small>
            {subject.kind} · backlog {formatNumber(subject.backlog)} · last active{" "}
            <Ago at={lastActivityOf(subject)} />
          </small>
          <Replies kind={subject.kind} edges={edgesOf(subject, nodes.edges)} />
        </div>
      </li>
    ))}
  </ul>
);

const Replies: FC<{ kind: Subject["kind"]; edges: ReplyEdge[] }> = ({ kind, edges }) => {
  if (edges.length === 0) return null;
  const other = kind === "source" ? "destination" : "source";
  return (
    <small>
      {kind === "source" ? "takes the replies of " : "its replies go to "}
      <SubjectLinks kind={other} names={edges.map((edge) => edge[other])} />
    </small>
  );
};

/** Nodes share their column's height equally, so node `n` has its middle at `n + 0.5`. */
const Wires: FC<Side & { toHub?: boolean }> = ({ subjects, edges, toHub }) => {
  const count = subjects.length;
  const wire = (nodeY: number, middleY: number): string => {
    const [from, to] = toHub ? [nodeY, middleY] : [middleY, nodeY];
    return `M0 ${from} C1 ${from} 1 ${to} 2 ${to}`;
  };
  return (
    <svg viewBox={`0 0 2 ${count}`} preserveAspectRatio="none" aria-hidden="true">
      {subjects.map((subject, node) => (
        <>
          <path d={wire(node + 0.5, count / 2)} />
          {edgesOf(subject, edges).length > 0 && (
            <path class="replies" d={wire(node + 0.5, count)} />
          )}
        </>
      ))}
    </svg>
  );
};
