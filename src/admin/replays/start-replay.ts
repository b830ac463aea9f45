import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { MESSAGE_GRACE_MS, pointerTo } from "../../formats/pointer.ts";
import { REPLAY_MODES, type Scope } from "../../formats/replay.ts";
import { selectLastSeq } from "../../inbox/find-requests.ts";
import { selectRequests } from "../../inbox/requests.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { abortIfStarted, insertReplay, type ReplayState } from "../../replay/replays.ts";
import { NO_PROGRESS } from "../../replay/state.ts";
import { everyDatabase, inDatabaseOf } from "../../tenants/databases.ts";
import { type Change, changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { askEvery, databasesFor, sourcesIn } from "../databases.ts";
import { nameSchema, periodFields, tenantSchema } from "../page.ts";
import { commitParts, findParts } from "../parts.ts";
import { requestIdSchema } from "../requests/read-payload.ts";
import {
  type Confirmation,
  confirmationSchema,
  filtersOf,
  showConfirmation,
} from "./confirmation.ts";
import {
  joinPreviews,
  previewReplay,
  type ReplayPreview,
  replayPreviewSchema,
} from "./preview-replay.ts";
import { REPLAY_TABLE, replaySchema, showReplay, showScope } from "./show-replays.ts";

/** The ids are stored with the replay and read at each step. For more, use a time range. */
const MAX_REQUEST_IDS = 1000;

export const startReplaySchema = changeSchema.extend({
  mode: z.enum(REPLAY_MODES),
  source: nameSchema.optional(),
  tenant: tenantSchema.optional(),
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

/** Databases besides the first whose oldest items a dry run tries. */
const MAX_SAMPLES = 4;

const NARROW =
  "Nothing was started. Narrow the replay to a tenant or source that lives elsewhere, or wait.";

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
  const databases = await checkFilters(context, filters);
  if (!databases.ok) return databases;
  const previewedAt = context.now();
  // A sample takes many calls, so only the first few databases that have anything give one.
  let samplesLeft = MAX_SAMPLES;
  const previews = await askEvery(
    databases.value,
    async (own) => {
      const scope = { ...filters, lastSeq: await readLastSeq(own), previewedAt };
      const sources = await sourcesIn(own, filters.source);
      const takesSample = (items: number): boolean =>
        own === databases.value[0] || (items > 0 && samplesLeft-- > 0);
      return previewReplay(own, { ...scope, sources }, takesSample);
    },
    NARROW,
  );
  if (!previews.ok) return previews;
  const preview = joinPreviews(previews.value.map(({ value }) => value.preview));
  const confirmation = showConfirmation({
    replayId: context.newId(),
    filters: filtersOf(filters),
    lastSeqs: everyDatabase(context).map(
      (own) => previews.value.find(({ context }) => context === own)?.value.lastSeq ?? 0,
    ),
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
  const databases = await checkFilters(context, filters);
  if (!databases.ok) return databases;
  const counted = await askEvery(
    databases.value,
    async (own) => {
      const lastSeq = shown ? (shown.lastSeqs[own.db.number] ?? 0) : await readLastSeq(own);
      const scope = { ...filters, lastSeq, previewedAt: shown?.previewedAt };
      const sources = await sourcesIn(own, filters.source);
      return { scope, ...(await previewReplay(own, { ...scope, sources }, () => false)) };
    },
    NARROW,
  );
  if (!counted.ok) return counted;
  const preview = joinPreviews(counted.value.map(({ value }) => value.preview));
  if (shown && !preview.isLowerBound) {
    // A commit that was under way during the preview bears an earlier time, and only this finds it.
    if (preview.items > shown.items) return GROWN;
    if (preview.requests === 0 && shown.items > 0) return NOTHING_LEFT;
  }

  const id = shown?.replayId ?? context.newId();
  const busy = counted.value.filter(
    ({ value: { preview } }) => preview.requests + preview.pruned > 0 || preview.isLowerBound,
  );
  const parts = new Map(
    (busy.length > 0 ? busy : counted.value.slice(0, 1)).map(({ context, value }) => [
      context,
      value,
    ]),
  );
  const numbers = parts.size > 1 ? { databases: [...parts.keys()].map(({ db }) => db.number) } : {};
  const started = await commitParts(
    [...parts.keys()],
    (own) => {
      const { scope, preview } = parts.get(own) as Counted;
      return commitPart(own, { id, scope: { ...scope, ...numbers }, preview, change });
    },
    `Replay ${id} runs in every other database. Start it again once all answer.`,
  );
  return started.ok ? ok({ preview, replay: showReplay(started.value) }) : started;
}

interface Counted {
  scope: Scope;
  preview: ReplayPreview;
}

async function commitPart(
  context: Context,
  { id, scope, preview, change }: Counted & { id: string; change: Change },
): Promise<Result<ReplayState[]>> {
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
  if (committed.ok) await dispatch(context, [pointerTo("replay", { id, generation: 0 })]);
  return committed;
}

/** The answer to a confirmation that has already started its replay. */
async function findStarted(
  context: Context,
  { replayId }: Confirmation,
): Promise<Result<Started> | undefined> {
  const parts = await findParts(context, REPLAY_TABLE, replayId);
  // A part in a database that does not answer refuses a second start by itself.
  if (!parts.ok || !parts.value) return undefined;
  for (const { context: own, row } of parts.value.found) {
    // A start that committed and then threw has sent no message. A second copy does no harm.
    if (row.generation === 0) await dispatch(own, [pointerTo("replay", row)]);
  }
  const replay = showReplay(parts.value);
  const { total, prunedRequestIds } = replay;
  const preview = { ...total, isLowerBound: false, prunedRequestIds, sample: null };
  return ok({ preview, replay, isRepeat: true });
}

async function readLastSeq({ db }: Context): Promise<number> {
  return (await db.first(selectLastSeq()))?.seq ?? 0;
}

/**
 * Returns the databases that the replay covers. Refuses a misspelt filter: it would match nothing,
 * and the replay would look successful.
 */
async function checkFilters(context: Context, scope: Filters): Promise<Result<Context[]>> {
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
  const databases = await databasesFor(context, scope);
  if (!databases.ok || requestIds.length === 0) return databases;
  const owners = everyDatabase(context).filter((own) =>
    requestIds.some((id) => inDatabaseOf(context, id) === own),
  );
  const found = await askEvery(owners, ({ db }) => db.all(selectRequests(requestIds)));
  if (!found.ok) return found;
  const known = new Set(found.value.flatMap(({ value }) => value.map(({ id }) => id)));
  const unknown = requestIds.findIndex((id) => !known.has(id));
  if (unknown >= 0) {
    const detail = `requestIds.${unknown}: No request has this id. Old receipts are pruned.`;
    return refuse("not_found", detail);
  }
  return ok(owners);
}
