import { z } from "zod";
import { ok, type Result, refuse } from "../../core/errors.ts";
import type { Subject } from "../../store/counters.ts";
import { probeNow } from "../../store/destinations.ts";
import { deletePause, insertPause, selectPaused } from "../../store/pauses.ts";
import { makeOverdue } from "../../store/request-repairs.ts";
import type { Context } from "../context.ts";
import { wakeDestination } from "../deliver/wake-destination.ts";
import { nameSchema } from "../find/page.ts";
import { sweepRequests } from "../process/sweep-requests.ts";
import { changeSchema, commitChange } from "./change.ts";

const subjectFields = { kind: z.enum(["source", "destination"]), name: nameSchema };

export const pauseSchema = changeSchema.extend(subjectFields);
export const pauseStateSchema = z.object({ ...subjectFields, paused: z.boolean() });

export type PauseState = z.infer<typeof pauseStateSchema>;

/** Stops a source's processing, while its intake goes on, or a destination's calls. */
export async function pause(
  context: Context,
  { kind, name, ...change }: z.output<typeof pauseSchema>,
): Promise<Result<PauseState>> {
  const known = await checkKnown(context, { kind, name });
  if (!known.ok) return known;
  const committed = await commitChange(
    context,
    { ...change, action: "pause", subject: `${kind} ${name}` },
    [insertPause({ kind, name }, context.now())],
  );
  return committed.ok ? ok({ kind, name, paused: true }) : committed;
}

/** Lifts a pause, and sends for the work that built up without waiting for the sweep. */
export async function resume(
  context: Context,
  { kind, name, ...change }: z.output<typeof pauseSchema>,
): Promise<Result<PauseState>> {
  const known = await checkKnown(context, { kind, name });
  if (!known.ok) return known;
  const committed = await commitChange(
    context,
    { ...change, action: "resume", subject: `${kind} ${name}` },
    [
      deletePause({ kind, name }),
      kind === "source" ? makeOverdue(name, context.now()) : probeNow(name),
    ],
  );
  if (!committed.ok) return committed;
  await (kind === "source" ? sweepRequests(context) : wakeDestination(context, name));
  return ok({ kind, name, paused: false });
}

/** A pause outlives the removal of what it paused, and must still be possible to lift. */
async function checkKnown({ config, db }: Context, { kind, name }: Subject): Promise<Result<null>> {
  const known = [...(kind === "source" ? config.sources : config.destinations).keys()];
  if (known.includes(name)) return ok(null);
  if ((await db.all(selectPaused(kind))).some((paused) => paused.name === name)) return ok(null);
  return refuse(
    kind === "source" ? "unknown_source" : "not_found",
    `No ${kind} has this name. There are: ${known.join(", ") || "none"}.`,
  );
}
