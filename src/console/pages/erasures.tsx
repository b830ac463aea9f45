import type { FC } from "hono/jsx";
import {
  type Erasure,
  erasureQuerySchema,
  erasureRefSchema,
  getErasure,
  listErasures,
} from "../../admin/erasures/show-erasures.ts";
import { ERASURE_PHASES } from "../../formats/erasure.ts";
import {
  gapsOf,
  labelledCounts,
  NOTHING_FOUND,
  PHASE_LABELS,
  searchedOf,
} from "../../formats/erasure-words.ts";
import type { Pages } from "../context.ts";
import { counted } from "../format.ts";
import { erasureLink, link } from "../links.ts";
import { Button, Card, Copyable, Empty, Facts, Notice } from "../parts/blocks.tsx";
import { Page, PROGRESS_REFRESH_SECONDS, REFRESH_SECONDS } from "../parts/page.tsx";
import { addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Ago, Badge, Moment } from "../parts/values.tsx";

const COLUMNS: Column<Erasure>[] = [
  { head: "Erasure", cell: (row) => <a href={erasureLink(row.erasureId)}>{titleOf(row)}</a> },
  { head: "Status", cell: (erasure) => <Badge state={stateOf(erasure)} /> },
  { head: "Reason", kind: "prose", cell: ({ actor, reason }) => `${actor}: ${reason}` },
  { head: "Started", kind: "number", cell: ({ createdAt }) => <Ago at={createdAt} /> },
];

export function addErasures(pages: Pages): void {
  addView(pages, "/erasures", [erasureQuerySchema, listErasures], ({ erasures, nextCursor }) => (
    <Page
      title="Erasures"
      lead="An erasure removes people's data, and keeps it from coming back."
      actions={
        <>
          {erasures.length > 0 && <Button href={link("/erasures/lift")}>Lift an erasure</Button>}
          <Button href={link("/erasures/new")}>New erasure</Button>
        </>
      }
      refreshSeconds={erasures.some(isMoving) ? PROGRESS_REFRESH_SECONDS : REFRESH_SECONDS}
    >
      <PagedTable rows={erasures} columns={COLUMNS} empty="No erasures" nextCursor={nextCursor} />
    </Page>
  ));

  addView(pages, "/erasures/:erasureId", [erasureRefSchema, getErasure], (erasure) => {
    const { erasureId, status, hashes, finishedAt, lifted = 0 } = erasure;
    const canLift = status !== "running" && lifted < hashes.length;
    return (
      <Page
        title={titleOf(erasure)}
        section="Erasures"
        lead={
          <>
            <Badge state={stateOf(erasure)} /> started <Ago at={erasure.createdAt} />
          </>
        }
        actions={canLift && <Button href={link("/erasures/lift", { erasureId })}>Lift</Button>}
        refreshSeconds={refreshSecondsOf(erasure)}
      >
        <Notices erasure={erasure} />
        <Progress erasure={erasure} />
        <div class="pair">
          <Counts erasure={erasure} />
          <Card title="Record" padded>
            <Facts
              of={{
                Id: <code>{erasureId}</code>,
                Tenant: erasure.tenant,
                By: erasure.actor,
                Reason: erasure.reason,
                Searched: searchedOf(erasure.searched),
                "Started (UTC)": <Moment at={erasure.createdAt} />,
                Ended: finishedAt && <Moment at={finishedAt} />,
              }}
            />
          </Card>
        </div>
        <Card
          title="Hashes of the subjects"
          footer="Keep them outside D1: with them, you can repeat this erasure after a restore."
          padded
        >
          <Copyable text={hashes.join("\n")} />
        </Card>
      </Page>
    );
  });
}

const Notices: FC<{ erasure: Erasure }> = ({ erasure }) => {
  const { status, error, waitsFor, lifted, hashes } = erasure;
  return (
    <>
      {error && (
        <Notice tone="bad">
          {status === "running" && "Its latest step failed, and will be tried again: "}
          {error}
        </Notice>
      )}
      {waitsFor && <Notice tone="warn">It waits. {waitsFor}</Notice>}
      {gapsOf(erasure.searched).map((gap) => (
        <Notice tone="warn">{gap}</Notice>
      ))}
      {Boolean(lifted) && (
        <Notice tone="quiet">
          It has been lifted for {lifted} of {counted(hashes.length, "subject")}, whose new data is
          stored again.
        </Notice>
      )}
    </>
  );
};

const Progress: FC<{ erasure: Erasure }> = ({ erasure: { phase } }) => {
  if (phase === null) return null;
  const done = ERASURE_PHASES.indexOf(phase);
  return (
    <Card title="Progress" padded>
      <div>
        <progress aria-label="Phases done" max={ERASURE_PHASES.length} value={done} />
        <p class="muted">
          Phase {done + 1} of {ERASURE_PHASES.length}: {PHASE_LABELS[phase]}.
        </p>
      </div>
    </Card>
  );
};

const Counts: FC<{ erasure: Erasure }> = ({ erasure: { counts, status } }) => {
  const found = labelledCounts(counts);
  return (
    <Card title={status === "running" ? "Erased so far" : "Erased"} padded>
      {Object.keys(found).length > 0 ? (
        <Facts of={found} />
      ) : (
        <Empty title="Nothing">{status === "finished" && NOTHING_FOUND}</Empty>
      )}
    </Card>
  );
};

function isMoving({ status, waitsFor, error }: Erasure): boolean {
  return status === "running" && !waitsFor && !error;
}

function refreshSecondsOf(erasure: Erasure): number | undefined {
  if (erasure.status !== "running") return undefined;
  return isMoving(erasure) ? PROGRESS_REFRESH_SECONDS : REFRESH_SECONDS;
}

/** Its status, unless that would look better than things are. */
function stateOf({ status, waitsFor, error, searched }: Erasure): string {
  if (status === "running") return error ? "failing" : waitsFor ? "waiting" : status;
  return status === "finished" && gapsOf(searched).length > 0 ? "partial" : status;
}

function titleOf({ hashes }: Erasure): string {
  return `Erasure of ${counted(hashes.length, "subject")}`;
}
