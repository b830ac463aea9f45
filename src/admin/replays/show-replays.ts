import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import {
  type Progress,
  REPLAY_MODES,
  REPLAY_OUTCOMES,
  REPLAY_STATUSES,
  REPLAY_WAITS,
  type ReplayCounts,
  type Scope,
  type Wait,
} from "../../formats/replay.ts";
import { addUp } from "../../formats/totals.ts";
import { rejectionSchema } from "../../inbox/receipt.ts";
import { type ReplayState, selectReplays, selectReplaysWithIds } from "../../replay/replays.ts";
import { MAX_REPLAY_EXAMPLES, sumCounts } from "../../replay/state.ts";
import { pageFields, pageSchema } from "../page.ts";
import { findParts, listParts, type Parts, type PartTable, statusOf } from "../parts.ts";

export const extentSchema = z.object({
  requests: z.int(),
  items: z.int(),
  pruned: z.int().describe("Further requests, left out because their payload has been pruned."),
});

/** What a replay did, or what a sample of it would do. */
export const effectFields = {
  outcomes: z.record(z.enum(REPLAY_OUTCOMES), z.int()),
  errors: z
    .array(z.object({ requestId: z.string(), index: z.int(), ...rejectionSchema.shape }))
    .describe("The first few. A retry's are dead letters, and are listed as such."),
};

export const prunedIdsSchema = z.array(z.string()).describe("The first few of those pruned.");

export const replaySchema = z
  .object({
    replayId: z.uuid(),
    mode: z.enum(REPLAY_MODES),
    status: z.enum(REPLAY_STATUSES),
    source: z.string().nullable(),
    tenant: z.string().optional(),
    from: z.iso.datetime().nullable(),
    to: z.iso.datetime().nullable(),
    requestIds: z.array(z.string()).nullable(),
    cause: z.string().nullable(),
    includeIgnored: z.boolean(),
    actor: z.string(),
    reason: z.string(),
    createdAt: z.iso.datetime(),
    finishedAt: z.iso.datetime().nullable(),
    error: z.string().nullable().describe("Why its latest step failed."),
    total: extentSchema.describe("As counted when it started."),
    done: extentSchema.describe("What has run. A retry's other items are `pending` or `skipped`."),
    waitsFor: z
      .array(
        z.object({
          source: z.string(),
          code: z.enum(REPLAY_WAITS),
          until: z.iso.datetime().nullable().describe("The next attempt. Null for a pause."),
        }),
      )
      .describe("Why a running retry stands still, if it does."),
    ...effectFields,
    prunedRequestIds: prunedIdsSchema,
  })
  .meta({ id: "Replay" });

export const replayRefSchema = z.object({ replayId: z.string().trim().toLowerCase() });
export const replayQuerySchema = z.object(pageFields);
export const replayPageSchema = pageSchema({ replays: z.array(replaySchema) });

export type Replay = z.infer<typeof replaySchema>;

export const NO_REPLAY = refuse("not_found", "No replay has this id.");

export function everyOutcome(counts: ReplayCounts): Required<ReplayCounts> {
  return sumCounts([counts]) as Required<ReplayCounts>;
}

export function showScope(scope: Omit<Scope, "lastSeq">): Pick<Replay, keyof Scope & keyof Replay> {
  return {
    mode: scope.mode,
    source: scope.source ?? null,
    ...(scope.tenant && { tenant: scope.tenant }),
    from: isoTime(scope.from ?? null),
    to: isoTime(scope.to ?? null),
    requestIds: scope.requestIds ?? null,
    cause: scope.cause ?? null,
    includeIgnored: scope.includeIgnored ?? false,
  };
}

export function showWait(wait: Wait): Replay["waitsFor"][number] {
  return { ...wait, until: isoTime(wait.until) };
}

export const REPLAY_TABLE: PartTable<ReplayState> = {
  selectWithIds: selectReplaysWithIds,
  selectNewest: selectReplays,
  databasesOf: ({ scope }) => scope.databases,
};

export function showReplay(parts: Parts<ReplayState>): Replay {
  const [{ row: firstRow }, ...others] = parts.found;
  const first = showPart(firstRow);
  const all = [first, ...others.map(({ row }) => showPart(row))];
  const status = statusOf(parts, ["running", "failed", "cancelled", "finished"]);
  const endings = all.flatMap(({ finishedAt }) => finishedAt ?? []).sort();
  return {
    ...first,
    status,
    finishedAt: status === "running" ? null : (endings.at(-1) ?? null),
    error: parts.gap?.error ?? all.find(({ error }) => error)?.error ?? null,
    total: addUp(all.map(({ total }) => total)),
    done: addUp(all.map(({ done }) => done)),
    outcomes: addUp(all.map(({ outcomes }) => outcomes)),
    waitsFor: [
      ...new Map(
        all.flatMap(({ waitsFor }) => waitsFor).map((wait) => [wait.source, wait]),
      ).values(),
    ],
    errors: all.flatMap(({ errors }) => errors).slice(0, MAX_REPLAY_EXAMPLES),
    prunedRequestIds: all
      .flatMap(({ prunedRequestIds }) => prunedRequestIds)
      .slice(0, MAX_REPLAY_EXAMPLES),
  };
}

function showPart({ scope, progress, ...replay }: ReplayState): Replay {
  const outcomes = everyOutcome(progress.outcomes);
  const unrun = scope.mode === "retry" ? outcomes.pending + outcomes.skipped : 0;
  const waits = replay.status === "running" ? (progress.waits ?? []) : [];
  return {
    replayId: replay.id,
    status: replay.status,
    ...showScope(scope),
    actor: replay.actor,
    reason: replay.reason,
    createdAt: isoTime(replay.createdAt),
    finishedAt: isoTime(replay.finishedAt),
    error: replay.error,
    total: replay.total,
    done: { ...progress.done, items: progress.done.items - unrun },
    waitsFor: waits.map(showWait),
    outcomes: { ...outcomes, pending: outcomes.pending + (progress.queued?.items ?? 0) },
    errors: showErrors(progress.errors),
    prunedRequestIds: progress.prunedRequestIds,
  };
}

export async function getReplay(
  context: Context,
  { replayId }: z.output<typeof replayRefSchema>,
): Promise<Result<Replay>> {
  const parts = await findParts(context, REPLAY_TABLE, replayId);
  if (!parts.ok) return parts;
  return parts.value ? ok(showReplay(parts.value)) : NO_REPLAY;
}

/** Newest first. */
export async function listReplays(
  context: Context,
  query: z.output<typeof replayQuerySchema>,
): Promise<Result<z.infer<typeof replayPageSchema>>> {
  const listed = await listParts(context, REPLAY_TABLE, query);
  return listed.ok
    ? ok({ replays: listed.value.entries.map(showReplay), ...listed.value.page })
    : listed;
}

export function showErrors(errors: Progress["errors"]): Replay["errors"] {
  return errors.map(({ subject: _, ...error }) => error);
}
