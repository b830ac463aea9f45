import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { MESSAGE_GRACE_MS, pointerTo } from "../../formats/pointer.ts";
import { REPLAY_MODES, type Scope } from "../../formats/replay.ts";
import { selectLastSeq } from "../../inbox/find-requests.ts";
import { selectRequests } from "../../inbox/requests.ts";
import { dispatch } from "../../platform/dispatch.ts";
import {
  abortIfStarted,
  insertReplay,
  type ReplayState,
  selectReplay,
} from "../../replay/replays.ts";
import { NO_PROGRESS } from "../../replay/state.ts";
import { type Change, changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { nameSchema, periodFields, sourcesNamed } from "../page.ts";
import { requestIdSchema } from "../requests/read-payload.ts";
import {
  type Confirmation,
  confirmationSchema,
  filtersOf,
  showConfirmation,
} from "./confirmation.ts";
import { previewReplay, replayPreviewSchema } from "./preview-replay.ts";
import { replaySchema, showReplay, showScope } from "./show-replays.ts";

/** The ids are stored with the replay and read at each step. For more, use a time range. */
const MAX_REQUEST_IDS = 1000;

export const startReplaySchema = changeSchema.extend({
  mode: z.enum(REPLAY_MODES),
  source: nameSchema.optional(),
  ...periodFields,
  requestIds: z.array(requestIdSchema).min(1).max(MAX_REQUEST_IDS).optional(),
  cause: z.string().optional().describe("Retry only the dead letters of this cause."),
  includeIgnored: z.boolean().optional().describe("Retry ignored items too."),
  dryRun: z.boolean().optional().describe("Only preview it."),
  confirmation: confirmationSchema
    .optional()
    .describe(
      "From a dry run with the same filters. The replay then covers only what that showed.",
    ),
  reason: changeSchema.shape.reason.optional().describe("Required, except for a dry run."),
});

export const startedReplaySchema = z.object({
  preview: replayPreviewSchema,
  replay: replaySchema.nullable().describe("Null for a dry run."),
  confirmation: z.string().optional().describe("Of a dry run. Pass it back to start the replay."),
  isRepeat: z.boolean().optional().describe("This confirmation had already started the replay."),
});

type Started = z.infer<typeof startedReplaySchema>;
type Filters = Omit<Scope, "lastSeq">;

const GROWN = refuse(
  "conflict",
  "It would now cover more than the preview showed, so nothing was started. Preview it again.",
);

const NOTHING_LEFT = refuse(
  "conflict",
  "What the preview showed has since been retried, discarded or pruned, so nothing was started.",
);

/** Previews a replay and, unless it is a dry run, starts it in the background. */
export async function startReplay(
  context: Context,
  { actor, reason = "", dryRun, confirmation, ...filters }: z.output<typeof startReplaySchema>,
): Promise<Result<Started>> {
  if (dryRun) return tryReplay(context, filters);
  if (!reason) return refuse("invalid_request", `reason: ${NEEDS_REASON}`);
  if (!confirmation) return begin(context, filters, { actor, reason });
  if (confirmation.filters !== filtersOf(filters)) {
    return refuse("invalid_request", "confirmation: It is from a dry run with other filters.");
  }
  const earlier = await findStarted(context, confirmation);
  if (earlier) return earlier;
  const started = await begin(context, filters, { actor, reason }, confirmation);
  // The other click of a double click may have started it in the meantime.
  return started.ok ? started : ((await findStarted(context, confirmation)) ?? started);
}

async function tryReplay(context: Context, filters: Filters): Promise<Result<Started>> {
  const sources = await checkFilters(context, filters);
  if (!sources.ok) return sources;
  const newest = await readLastSeq(context);
  const previewedAt = context.now();
  const scope = { ...filters, lastSeq: newest, previewedAt, sources: sources.value };
  const { preview, lastSeq } = await previewReplay(context, scope, { dryRun: true });
  const confirmation = showConfirmation({
    replayId: context.newId(),
    filters: filtersOf(filters),
    lastSeq,
    previewedAt,
    items: preview.items,
  });
  return ok({ preview, replay: null, confirmation });
}

async function begin(
  context: Context,
  filters: Filters,
  change: Change,
  shown?: Confirmation,
): Promise<Result<Started>> {
  const sources = await checkFilters(context, filters);
  if (!sources.ok) return sources;
  const lastSeq = shown?.lastSeq ?? (await readLastSeq(context));
  const scope = { ...filters, lastSeq, previewedAt: shown?.previewedAt };
  const { preview } = await previewReplay(context, { ...scope, sources: sources.value }, {});
  if (shown && !preview.isLowerBound) {
    // A commit that was under way during the preview bears an earlier time, and only this finds it.
    if (preview.items > shown.items) return GROWN;
    if (preview.requests === 0 && shown.items > 0) return NOTHING_LEFT;
  }

  const id = shown?.replayId ?? context.newId();
  const now = context.now();
  const total = { requests: preview.requests, items: preview.items, pruned: preview.pruned };
  const replay = { id, scope, total, progress: NO_PROGRESS, ...change };
  // A cause may quote a payload, so the audit log leaves it to the replay that it names.
  const { cause: _, ...details } = showScope(scope);
  const committed = await commitChange<ReplayState>(
    context,
    { ...change, action: "replay", subject: `replay ${id}`, details },
    [abortIfStarted(id), insertReplay(replay, { now, dueAt: now + MESSAGE_GRACE_MS })],
  );
  if (!committed.ok) return committed;
  const started = committed.value;
  const pointers = started.map((one) => pointerTo("replay", one));
  await dispatch(context, pointers);
  return ok({ preview, replay: started.map(showReplay)[0] ?? null });
}

/** The answer to a confirmation that has already started its replay. */
async function findStarted(
  context: Context,
  { replayId }: Confirmation,
): Promise<Result<Started> | undefined> {
  const found = await context.db.first(selectReplay(replayId));
  if (!found) return undefined;
  // A start that committed and then threw has sent no message. A second copy does no harm.
  if (found.generation === 0) await dispatch(context, [pointerTo("replay", found)]);
  const { prunedRequestIds } = found.progress;
  const preview = { ...found.total, isLowerBound: false, prunedRequestIds, sample: null };
  return ok({ preview, replay: showReplay(found), isRepeat: true });
}

async function readLastSeq({ db }: Context): Promise<number> {
  return (await db.first(selectLastSeq()))?.seq ?? 0;
}

/**
 * Returns the sources that the replay covers. Refuses a misspelt filter: it would match nothing,
 * and the replay would look successful.
 */
async function checkFilters(context: Context, scope: Filters): Promise<Result<string[]>> {
  const { mode, from, to, cause, includeIgnored, requestIds = [] } = scope;
  if (mode === "rebuild" && (cause !== undefined || includeIgnored)) {
    const field = includeIgnored ? "includeIgnored" : "cause";
    const detail = "`cause` and `includeIgnored` are for a retry only.";
    return refuseField("invalid_request", field, "This is for a retry, not a rebuild.", detail);
  }
  if (from !== undefined && to !== undefined && from >= to) {
    const detail = "`from` must be earlier than `to`.";
    return refuseField("invalid_request", "to", "The period must end after it starts.", detail);
  }
  const rows = requestIds.length > 0 ? await context.db.all(selectRequests(requestIds)) : [];
  const known = new Set(rows.map((row) => row.id));
  const unknown = requestIds.findIndex((id) => !known.has(id));
  if (unknown >= 0) {
    const detail = `requestIds.${unknown}: No request has this id. Old receipts are pruned.`;
    return refuse("not_found", detail);
  }
  return sourcesNamed(context, scope.source);
}
