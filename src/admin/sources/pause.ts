import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { newBacklog, saveBacklog } from "../../inbox/sweep/backlogs.ts";
import { sendPage } from "../../inbox/sweep/send-backlogs.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import type { Subject } from "../../platform/counters.ts";
import { abortIf } from "../../platform/database.ts";
import { deletePause, insertPause, selectPaused } from "../../platform/pauses.ts";
import { wakeHeldReplays } from "../../replay/consume.ts";
import { type Change, changeSchema, commitChange } from "../audit/change.ts";
import { nameSchema } from "../page.ts";

export const subjectFields = { kind: z.enum(["source", "destination"]), name: nameSchema };

export const pauseSchema = changeSchema.extend(subjectFields);
export const pauseStateSchema = z.object({
  ...subjectFields,
  paused: z.boolean(),
  changed: z.boolean().describe("False if it already stood so. Nothing is then done or audited."),
});

export type PauseState = z.infer<typeof pauseStateSchema>;

/** Stops a source's processing, while its intake goes on, or a destination's calls. */
export function pause(context: Context, input: Change & Subject): Promise<Result<PauseState>> {
  return commitSwitch(context, "pause", input);
}

/** Lifts a pause, and queues the backlog without waiting for the sweep. */
export function resume(context: Context, input: Change & Subject): Promise<Result<PauseState>> {
  return commitSwitch(context, "resume", input);
}

async function commitSwitch(
  context: Context,
  action: "pause" | "resume",
  { kind, name, ...change }: Change & Subject,
): Promise<Result<PauseState>> {
  const known = await checkKnown(context, { kind, name });
  if (!known.ok) return known;
  const paused = action === "pause";
  const now = context.now();
  const backlog = newBacklog(name, now);
  const isPaused = sql`${name} IN (SELECT name FROM (${selectPaused(kind)}))`;
  const statements = paused
    ? [abortIf(isPaused), insertPause({ kind, name }, now)]
    : [
        abortIf(sql`NOT ${isPaused}`),
        deletePause({ kind, name }),
        kind === "source" ? saveBacklog(backlog) : probeNow(name),
      ];
  const audit = { ...change, action, subject: `${kind} ${name}` };
  // The guard refuses only where it already stands so, which is no fault of the caller.
  const changed = (await commitChange(context, audit, statements)).ok;
  if (changed && !paused) {
    await (kind === "source" ? sendPage(context, backlog) : wakeDestination(context, name));
    if (kind === "source") await wakeHeldReplays(context);
  }
  return ok({ kind, name, paused, changed });
}

/** A paused name counts as known even after it has left the code, so that it can be resumed. */
export async function checkKnown(
  { config, db }: Context,
  { kind, name }: Subject,
): Promise<Result<null>> {
  const known = [...(kind === "source" ? config.sources : config.destinations).keys()];
  if (known.includes(name)) return ok(null);
  if ((await db.all(selectPaused(kind))).some((paused) => paused.name === name)) return ok(null);
  return refuse(
    kind === "source" ? "unknown_source" : "not_found",
    `No ${kind} has this name. There are: ${known.join(", ") || "none"}.`,
  );
}
