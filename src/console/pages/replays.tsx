import type { FC } from "hono/jsx";
import { cancelReplay } from "../../admin/replays/cancel-replay.ts";
import {
  getReplay,
  listReplays,
  type Replay,
  replayQuerySchema,
  replayRefSchema,
} from "../../admin/replays/show-replays.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { capitalised, counted, formatNumber } from "../format.ts";
import { link, replayLink } from "../links.ts";
import { Button, Card, Facts, Notice } from "../parts/blocks.tsx";
import { Page, PROGRESS_REFRESH_SECONDS, REFRESH_SECONDS } from "../parts/page.tsx";
import { Pruned, ReplayErrors, ScopeFacts } from "../parts/replay.tsx";
import { addChange, addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Ago, Badge, Moment, Outcomes } from "../parts/values.tsx";

const COLUMNS: Column<Replay>[] = [
  { head: "Replay", cell: (row) => <a href={replayLink(row.replayId)}>{titleOf(row)}</a> },
  { head: "Status", cell: ({ status }) => <Badge state={status} /> },
  { head: "Progress", kind: "prose", cell: (replay) => <Progress replay={replay} /> },
  { head: "Reason", kind: "prose", cell: ({ actor, reason }) => `${actor}: ${reason}` },
  { head: "Started", kind: "number", cell: ({ createdAt }) => <Ago at={createdAt} /> },
];

export function addReplays(pages: Pages): void {
  addView(pages, "/replays", [replayQuerySchema, listReplays], ({ replays, nextCursor }) => (
    <Page
      title="Replays"
      lead="A retry runs dead letters again. A rebuild refills rows from stored payloads."
      actions={<Button href={link("/replays/new")}>New replay</Button>}
      refreshSeconds={replays.some(isRunning) ? PROGRESS_REFRESH_SECONDS : REFRESH_SECONDS}
    >
      <PagedTable rows={replays} columns={COLUMNS} empty="No replays" nextCursor={nextCursor} />
    </Page>
  ));

  addView(pages, "/replays/:replayId", [replayRefSchema, getReplay], (replay) => {
    const { replayId, status, error, errors, outcomes, finishedAt } = replay;
    return (
      <Page
        title={titleOf(replay)}
        section="Replays"
        lead={
          <>
            <Badge state={status} /> started <Ago at={replay.createdAt} />
          </>
        }
        actions={
          isRunning(replay) && <Button href={`${replayLink(replayId)}/cancel`}>Cancel</Button>
        }
        refreshSeconds={isRunning(replay) ? PROGRESS_REFRESH_SECONDS : undefined}
      >
        {error && <Notice tone="bad">Its latest step failed: {error}</Notice>}
        <Pruned count={replay.done.pruned} ids={replay.prunedRequestIds} />
        <Card title="Progress" aside={<Outcomes counts={outcomes} />} padded>
          <Progress replay={replay} />
          {replay.mode === "retry" && outcomes.rejected > 0 && (
            <p>
              What was rejected again is among the{" "}
              <a href={link("/dead-letters", { source: replay.source })}>dead letters</a>.
            </p>
          )}
        </Card>
        <div class="pair">
          <Card title="Scope" padded>
            <ScopeFacts scope={replay} />
          </Card>
          <Card title="Record" padded>
            <Facts
              of={{
                Id: <code>{replayId}</code>,
                By: replay.actor,
                Reason: replay.reason,
                "Started (UTC)": <Moment at={replay.createdAt} />,
                Ended: finishedAt && <Moment at={finishedAt} />,
              }}
            />
          </Card>
        </div>
        {errors.length > 0 && (
          <Card title="The first errors">
            <ReplayErrors errors={errors} />
          </Card>
        )}
      </Page>
    );
  });

  addChange(pages, "/replays/:replayId/cancel", {
    section: "Replays",
    target: replayRefSchema,
    ask: async (_context, { replayId }) =>
      ok({
        title: "Cancel this replay?",
        effect:
          "It stops where it stands. What it has done stays, and what it has queued still runs.",
        verb: "Cancel the replay",
        backTo: replayLink(replayId),
      }),
    make: cancelReplay,
    report: () => ({ tone: "good", text: "The replay was cancelled." }),
    next: ({ replayId }) => replayLink(replayId),
  });
}

function isRunning({ status }: Replay): boolean {
  return status === "running";
}

function titleOf({ mode, source, requestIds }: Replay): string {
  const subject = requestIds ? counted(requestIds.length, "request") : (source ?? "all sources");
  return `${capitalised(mode)} of ${subject}`;
}

/** The total was counted at the start, so a finished replay may have done more or less. */
const Progress: FC<{ replay: Replay }> = ({ replay: { status, done, total } }) => (
  <div>
    <progress
      aria-label="Items done"
      max={status === "finished" ? 1 : Math.max(total.items, 1)}
      value={status === "finished" ? 1 : done.items}
    />
    <small>
      {formatNumber(done.items)} of {counted(total.items, "item")}, in{" "}
      {counted(done.requests, "request")}
    </small>
  </div>
);
