import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { follow } from "../client/follow.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { counted, moment, printFields, printSection, report } from "../terminal/output.ts";
import { outcomesOf, rejectionOf } from "../terminal/phrases.ts";
import { withProgress } from "../terminal/progress.ts";

type Replay = AnswerOf<"GET /v1/admin/replays/{replayId}">;

interface ReplaysOptions extends ListOptions {
  wait: number;
}

export const replaysCommand = clientCommand("replays")
  .summary("list replays, or follow one to its end")
  .description("Lists replays, newest first. Given an id, it follows that one as `replay` does.")
  .argument("[replayId]")
  .limitOption()
  .waitOption()
  .examples("sluice replays", "sluice replays REPLAY_ID --wait 0")
  .action(async (replayId: string | undefined, options: ReplaysOptions) => {
    const client = new Client(options);
    if (replayId === undefined) return list(client, options);
    report(options, await followReplay(client, replayId, options.wait), showReplay);
  });

export const cancelCommand = changeCommand("cancel")
  .summary("stop a replay where it stands")
  .description("Stops a replay. What it has done stays, and what a retry has queued still runs.")
  .argument("<replayId>")
  .examples('sluice cancel REPLAY_ID -r "Wrong time range"')
  .action(async (replayId: string, options: ChangeOptions) => {
    const input = { ...changeOf(options), replayId };
    const replay = await new Client(options).call(
      "POST /v1/admin/replays/{replayId}/cancel",
      input,
    );
    report(options, replay, showReplay);
  });

async function list(client: Client, options: ReplaysOptions): Promise<void> {
  const paging = { list: "replays", limit: options.limit } as const;
  const page = await readPages(client, "GET /v1/admin/replays", {}, paging);
  const rows = page.replays.map((replay) => ({
    started: moment(replay.createdAt),
    replay: replay.replayId,
    mode: replay.mode,
    status: statusOf(replay),
    done: replay.done.items,
    of: replay.total.items,
    reason: replay.reason,
  }));
  report(options, page, () => printList("replays", page, rows));
}

/** Waits for the replay's end, or until it is held up, and sets the exit code by how it went. */
export async function followReplay(
  client: Client,
  replayId: string,
  waitSeconds: number,
): Promise<Replay> {
  const read = (): Promise<Replay> => client.call("GET /v1/admin/replays/{replayId}", { replayId });
  const replay = await withProgress("Replaying items", (await read()).total.items, (progress) => {
    const hasEnded = ({ status, done, waitsFor }: Replay): boolean => {
      progress.update(done.items);
      return status !== "running" || waitsFor.length > 0;
    };
    return follow(read, hasEnded, waitSeconds);
  });
  const { status, outcomes, done } = replay;
  const wasCutShort = status !== "running" && (status !== "finished" || outcomes.pending > 0);
  if (wasCutShort || outcomes.rejected + done.pruned > 0) process.exitCode = EXIT.trouble;
  else if (status === "running" || outcomes.waiting > 0) process.exitCode = EXIT.unfinished;
  return replay;
}

export function showReplay(replay: Replay): void {
  const { source, from, to, requestIds, cause, includeIgnored, done, total } = replay;
  const conditions = [
    source ?? "every source",
    replay.tenant && `for ${replay.tenant}`,
    from && `from ${moment(from)}`,
    to && `before ${moment(to)}`,
    requestIds && counted(requestIds.length, "named request"),
    includeIgnored && "with ignored items",
    cause,
  ];
  printFields({
    Replay: replay.replayId,
    Status: statusOf(replay),
    Error: replay.error,
    Scope: `${replay.mode} ${conditions.filter(Boolean).join(", ")}`,
    Started: `${moment(replay.createdAt)} by ${replay.actor}: ${replay.reason}`,
    Done: `${done.items.toLocaleString("en-US")} of ${extentOf(total)}`,
    Outcomes: outcomesOf(replay.outcomes),
    "Left out": prunedOf(done.pruned, replay.prunedRequestIds),
  });
  printErrors(replay.errors);
}

/** "running, waits until readings is resumed". */
function statusOf({ status, waitsFor, outcomes }: Replay): string {
  const waits = waitsFor.map(({ source, until }) =>
    until
      ? `waits for a back-off of ${source} until ${moment(until)}`
      : `waits until ${source} is resumed`,
  );
  const isShort = status === "finished" && outcomes.pending > 0;
  return [
    status,
    ...waits,
    ...(isShort ? [`with ${counted(outcomes.pending, "item")} not run`] : []),
  ].join(", ");
}

export function extentOf({ items, requests }: Replay["total"]): string {
  return `${counted(items, "item")} in ${counted(requests, "request")}`;
}

export function prunedOf(count: number, [example]: readonly string[]): string | null {
  if (count === 0) return null;
  return `${counted(count, "request")} whose payload has been pruned, such as ${example}`;
}

/** One example of each error: in an incident they are mostly the same. */
export function printErrors(errors: Replay["errors"]): void {
  printSection(
    [...Map.groupBy(errors, rejectionOf)].map(([error, [first]]) => ({
      request: first?.requestId,
      item: `${first?.index}`,
      "rejected, for example": error,
    })),
  );
}
