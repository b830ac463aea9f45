import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { MESSAGE_GRACE_MS, pointerTo } from "../../formats/pointer.ts";
import { REPLAY_MODES, type Scope } from "../../formats/replay.ts";
import { selectLastSeq } from "../../inbox/find-requests.ts";
import { selectRequests } from "../../inbox/requests.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { insertReplay, type ReplayState } from "../../replay/replays.ts";
import { NO_PROGRESS } from "../../replay/state.ts";
import { changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { nameSchema, periodFields, sourcesNamed } from "../page.ts";
import { requestIdSchema } from "../requests/read-payload.ts";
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
  reason: changeSchema.shape.reason.optional().describe("Required, except for a dry run."),
});

export const startedReplaySchema = z.object({
  preview: replayPreviewSchema,
  replay: replaySchema.nullable().describe("Null for a dry run."),
});

/** Previews a replay and, unless it is a dry run, starts it in the background. */
export async function startReplay(
  context: Context,
  { actor, reason = "", dryRun, ...asked }: z.output<typeof startReplaySchema>,
): Promise<Result<z.infer<typeof startedReplaySchema>>> {
  if (!dryRun && !reason) return refuse("invalid_request", `reason: ${NEEDS_REASON}`);
  const scope = { ...asked, lastSeq: (await context.db.first(selectLastSeq()))?.seq ?? 0 };
  const checked = await checkScope(context, scope);
  if (!checked.ok) return checked;
  const preview = await previewReplay(context, { ...scope, sources: checked.value }, { dryRun });
  if (dryRun) return ok({ preview, replay: null });

  const id = context.newId();
  const now = context.now();
  const total = { requests: preview.requests, items: preview.items, pruned: preview.pruned };
  const replay = { id, scope, total, progress: NO_PROGRESS, actor, reason };
  // A cause may quote a payload, so the audit log leaves it to the replay that it names.
  const { cause: _, ...details } = showScope(scope);
  const committed = await commitChange<ReplayState>(
    context,
    { actor, reason, action: "replay", subject: `replay ${id}`, details },
    [insertReplay(replay, { now, dueAt: now + MESSAGE_GRACE_MS })],
  );
  if (!committed.ok) return committed;
  const started = committed.value;
  const pointers = started.map((one) => pointerTo("replay", one));
  await dispatch(context, pointers);
  return ok({ preview, replay: started.map(showReplay)[0] ?? null });
}

/**
 * Returns the sources that the replay covers. Refuses a misspelt filter: it would match nothing,
 * and the replay would look successful.
 */
async function checkScope(context: Context, scope: Scope): Promise<Result<string[]>> {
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
