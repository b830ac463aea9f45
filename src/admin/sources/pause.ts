import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import { isSpread } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { newBacklog, saveBacklog } from "../../inbox/sweep/backlogs.ts";
import { sendPage } from "../../inbox/sweep/send-backlogs.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import type { Subject } from "../../platform/counters.ts";
import { abortIf } from "../../platform/database.ts";
import {
  deletePause,
  insertPause,
  pausedTenantsOf,
  pauseName,
  selectPaused,
} from "../../platform/pauses.ts";
import { wakeHeldReplays } from "../../replay/consume.ts";
import { everyDatabase, inEach } from "../../tenants/databases.ts";
import { type Change, changeSchema, commitChange } from "../audit/change.ts";
import { askEvery, databasesFor } from "../databases.ts";
import { nameSchema, tenantSchema } from "../page.ts";

export const subjectFields = { kind: z.enum(["source", "destination"]), name: nameSchema };

export const subjectChangeSchema = changeSchema.extend(subjectFields);

export const pauseSchema = subjectChangeSchema.extend({
  tenant: tenantSchema.optional().describe("Only this tenant's requests of a source."),
});

export const pauseStateSchema = z.object({
  ...subjectFields,
  tenant: z.string().optional(),
  paused: z.boolean(),
  pausedTenants: z.array(z.string()).optional().describe("Those that stay paused, each by itself."),
  changed: z.boolean().describe("False if it already stood so. Nothing is then done or audited."),
});

export type PauseState = z.infer<typeof pauseStateSchema>;

type Switch = Subject & { tenant?: string };

const IN_PART = "The change holds in every other database. Repeat it once all answer.";

/** Stops a source's processing, while its intake goes on, or a destination's calls. */
export function pause(context: Context, input: Change & Switch): Promise<Result<PauseState>> {
  return switchEverywhere(context, "pause", input);
}

/** Lifts a pause, and queues the backlog without waiting for the sweep. */
export function resume(context: Context, input: Change & Switch): Promise<Result<PauseState>> {
  return switchEverywhere(context, "resume", input);
}

async function switchEverywhere(
  context: Context,
  action: "pause" | "resume",
  input: Change & Switch,
): Promise<Result<PauseState>> {
  const { kind, name, tenant } = input;
  const databases = await databasesOfSubject(context, input);
  if (!databases.ok) return databases;
  const done = await askEvery(databases.value, (own) => commitSwitch(own, action, input), IN_PART);
  if (!done.ok) return done;
  const changed = done.value.some(({ value }) => value);
  const state = { kind, name, ...(tenant && { tenant }), paused: action === "pause", changed };
  const source = kind === "source" ? context.config.sources.get(name) : undefined;
  if (action === "pause" || !(tenant || source?.auth.tenantOf)) return ok(state);
  // A source's pause and a tenant's are lifted apart.
  const left = (await pausesIn(databases.value, kind)).flat();
  if (tenant) return ok({ ...state, paused: left.some((one) => one.name === name) });
  const pausedTenants = pausedTenantsOf(left, name);
  return ok({ ...state, ...(pausedTenants.length > 0 && { pausedTenants }) });
}

/** Whether it changed anything. */
async function commitSwitch(
  context: Context,
  action: "pause" | "resume",
  { kind, name, tenant, ...change }: Change & Switch,
): Promise<boolean> {
  const now = context.now();
  const backlog = newBacklog(name, now);
  const stored = { kind, name: pauseName(name, tenant) };
  const isPaused = sql`${stored.name} IN (SELECT name FROM (${selectPaused(kind)}))`;
  const statements =
    action === "pause"
      ? [abortIf(isPaused), insertPause(stored, now)]
      : [
          abortIf(sql`NOT ${isPaused}`),
          deletePause(stored),
          kind === "source" ? saveBacklog(backlog) : probeNow(name),
        ];
  const audit = {
    ...change,
    action,
    subject: `${kind} ${name}`,
    details: tenant ? { tenant } : {},
  };
  // The guard refuses only where it already stands so, which is no fault of the caller.
  const changed = (await commitChange(context, audit, statements)).ok;
  if (changed && action === "resume") {
    await (kind === "source" ? sendPage(context, backlog) : wakeDestination(context, name));
    if (kind === "source") await wakeHeldReplays(context);
  }
  return changed;
}

/** For each of these databases that answers, whether it has this very pause. */
export async function isPausedIn(
  databases: readonly Context[],
  { kind, name, tenant }: Switch,
): Promise<boolean[]> {
  const pauses = await pausesIn(databases, kind);
  return pauses.map((own) => own.some((one) => one.name === pauseName(name, tenant)));
}

async function pausesIn(
  databases: readonly Context[],
  kind: Subject["kind"],
): Promise<{ name: string }[][]> {
  const { answered } = await inEach(databases, ({ db }) => db.all(selectPaused(kind)));
  return answered.map(({ value }) => value);
}

/** A paused name counts as known even after it has left the code, so that it can be resumed. */
export async function databasesOfSubject(
  context: Context,
  subject: Switch,
): Promise<Result<Context[]>> {
  const { kind, name, tenant } = subject;
  const { sources, destinations } = context.config;
  const source = kind === "source" ? sources.get(name) : undefined;
  if (tenant !== undefined && (kind === "destination" || (source && !isSpread(source)))) {
    return refuseField(
      "invalid_request",
      "tenant",
      "Only a source with tenants can be paused for one.",
    );
  }
  const known = [...(kind === "source" ? sources : destinations).keys()];
  if (known.includes(name) || (await isPausedIn(everyDatabase(context), subject)).some(Boolean)) {
    return databasesFor(context, { source: source && name, tenant });
  }
  return refuse(
    kind === "source" ? "unknown_source" : "not_found",
    `No ${kind} has this name. There are: ${known.join(", ") || "none"}.`,
  );
}
