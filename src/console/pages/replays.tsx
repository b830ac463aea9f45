import type { FC } from "hono/jsx";
import { cancelReplay, refuseEnded } from "../../admin/replays/cancel-replay.ts";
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
import { Pruned, ReplayErrors, ScopeFacts, Wait } from "../parts/replay.tsx";
import { addChange, addView, impossible } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Ago, Badge, Moment, Outcomes } from "../parts/values.tsx";

const COLUMNS: Column<Replay>[] = [
  { head: "Replay", cell: (row) => <a href={replayLink(row.replayId)}>{titleOf(row)}</a> },
  { head: "Status", cell: (replay) => <Badge state={stateOf(replay)} /> },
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
      refreshSeconds={replays.some(isMoving) ? PROGRESS_REFRESH_SECONDS : REFRESH_SECONDS}
    >
      <PagedTable rows={replays} columns={COLUMNS} empty="No replays" nextCursor={nextCursor} />
    </Page>
  ));

  addView(pages, "/replays/:replayId", [replayRefSchema, getReplay], (replay) => {
    const { replayId, error, errors, outcomes, finishedAt } = replay;
    return (
      <Page
        title={titleOf(replay)}
        section="Replays"
        lead={
          <>
            <Badge state={stateOf(replay)} /> started <Ago at={replay.createdAt} />
          </>
        }
        actions={
          isRunning(replay) && <Button href={`${replayLink(replayId)}/cancel`}>Cancel</Button>
        }
        refreshSeconds={refreshSecondsOf(replay)}
      >
        {error && <Notice tone="bad">Its latest step failed: {error}</Notice>}
        <Pruned count={replay.done.pruned} ids={replay.prunedRequestIds} />
        <Card title="Progress" aside={<Outcomes counts={outcomes} />} padded>
          <Progress replay={replay} />
          {replay.mode === "retry" && (outcomes.rejected > 0 || stateOf(replay) === "partial") && (
            <p>
              What failed again is among the{" "}
              <a href={link("/dead-letters", { source: replay.source, tenant: replay.tenant })}>
                dead letters
              </a>
              .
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
            <ReplayErrors errors={errors} count={outcomes.rejected} />
          </Card>
        )}
      </Page>
    );
  });

  addChange(pages, "/replays/:replayId/cancel", {
    section: "Replays",
    target: replayRefSchema,
    async ask(context, { replayId }) {
      const replay = await getReplay(context, { replayId });
      if (!replay.ok) return replay;
      const backTo = replayLink(replayId);
      if (!isRunning(replay.value)) {
        return impossible("Nothing to cancel", refuseEnded(replay.value), backTo);
      }
      return ok({
        title: "Cancel this replay?",
        effect:
          "It stops where it stands. What it has done stays, and what it has queued still runs.",
        subject: <Progress replay={replay.value} />,
        verb: "Cancel the replay",
        backTo,
      });
    },
    make: cancelReplay,
    report: () => ({ tone: "good", text: "The replay was cancelled." }),
    next: ({ replayId }) => replayLink(replayId),
  });
}

function isRunning({ status }: Replay): boolean {
  return status === "running";
}

function isMoving(replay: Replay): boolean {
  return isRunning(replay) && replay.waitsFor.length === 0;
}

function refreshSecondsOf(replay: Replay): number | undefined {
  if (!isRunning(replay)) return undefined;
  return isMoving(replay) ? PROGRESS_REFRESH_SECONDS : REFRESH_SECONDS;
}

/** Its status, unless that would look better than things are. */
function stateOf({ status, waitsFor, outcomes }: Replay): string {
  if (waitsFor.length > 0) return "waiting";
  return status === "finished" && outcomes.pending > 0 ? "partial" : status;
}

function titleOf({ mode, source, requestIds }: Replay): string {
  const subject = requestIds ? counted(requestIds.length, "request") : (source ?? "all sources");
  return `${capitalised(mode)} of ${subject}`;
}

/** What a retry's `pending` items are, by its status. */
const PENDING = {
  running: "queued.",
  finished: "had not run when it ended.",
  cancelled: "left queued.",
  failed: "left queued.",
};

/** The total was counted at the start, so a finished replay may have done more or less. */
const Progress: FC<{ replay: Replay }> = ({ replay }) => {
  const { mode, status, done, total, outcomes, waitsFor } = replay;
  const discarded = mode === "retry" ? outcomes.skipped : 0;
  return (
    <div>
      <progress aria-label="Items done" max={Math.max(total.items, 1)} value={done.items} />
      <p class="muted">
        {formatNumber(done.items)} of {counted(total.items, "item")} done.{" "}
        {outcomes.pending > 0 && `${formatNumber(outcomes.pending)} ${PENDING[status]} `}
        {discarded > 0 && `${formatNumber(discarded)} discarded meanwhile. `}
        {waitsFor.map((wait) => (
          <>
            It waits <Wait wait={wait} />{" "}
          </>
        ))}
      </p>
    </div>
  );
};
