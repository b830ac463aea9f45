import { z } from "zod";
import { ok, type Refusal, type Result, refuse, refuseField } from "../base/errors.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import { isSpread } from "../define/source.ts";
import type { Context } from "../engine/context.ts";
import { listSources } from "../inbox/requests.ts";
import { type Answers, everyDatabase, inEach } from "../tenants/databases.ts";
import { findHome, findKnownHome } from "../tenants/placement.ts";

// An operation on one request runs in the database that its id names. Any other asks those that
// may hold what it is about, and joins their answers.

export const unreachableFields = {
  unreachable: z
    .array(z.string())
    .optional()
    .describe("The databases that did not answer. What they hold is left out."),
};

export const databaseField = z
  .string()
  .optional()
  .describe("Its binding, if the Worker has several.");

/** For an answer that says where something is. */
export function databaseOf({ config, db }: Context): { database?: string } {
  return hasSeveralDatabases(config) ? { database: db.name } : {};
}

/** The databases that may hold a source's or tenant's data. Refuses a name that none has had. */
export async function databasesFor(
  context: Context,
  { source, tenant }: { source?: string; tenant?: string },
): Promise<Result<Context[]>> {
  const { sources } = context.config;
  const configured = source === undefined ? undefined : sources.get(source);
  if (source !== undefined && !configured) {
    // One that has left the code still has its requests.
    const stored = await askAll(everyDatabase(context), ({ db }) => listSources(db));
    if (!stored.ok) return stored;
    if (!stored.value.answered.some(({ value }) => value.includes(source))) {
      const fault = `No source has this name. There are: ${[...sources.keys()].join(", ")}.`;
      return refuseField("unknown_source", "source", fault, fault);
    }
  }
  const livesInOne = configured && !isSpread(configured);
  const home =
    tenant !== undefined
      ? await findKnownHome(context, tenant)
      : livesInOne && (await findHome(context, { kind: "source", name: source ?? "" }));
  if (!home) return ok(everyDatabase(context));
  return home.ok ? ok([home.value]) : home;
}

/** The sources that have requests in a database, or the one that is named. */
export async function sourcesIn({ db }: Context, source: string | undefined): Promise<string[]> {
  return source === undefined ? listSources(db) : [source];
}

/** For an answer that is still of use if some databases are missing. It refuses if all are. */
export async function askAll<Value>(
  contexts: readonly Context[],
  work: (context: Context) => Promise<Value>,
): Promise<Result<Answers<Value>>> {
  const answers = await inEach(contexts, work);
  return answers.answered.length > 0 ? ok(answers) : refuseUnreachable(answers);
}

/** For an answer that needs them all. */
export async function askEvery<Value>(
  contexts: readonly Context[],
  work: (context: Context) => Promise<Value>,
  /** What a caller must know if one did not answer. */
  consequence?: string,
): Promise<Result<Answers<Value>["answered"]>> {
  const answers = await inEach(contexts, work);
  return answers.failed.length === 0
    ? ok(answers.answered)
    : refuseUnreachable(answers, consequence);
}

/** The first database in which `find` finds something. Undefined only if all have said no. */
export async function findIn<Value>(
  contexts: readonly Context[],
  find: (context: Context) => Promise<Value | undefined>,
): Promise<Result<{ context: Context; value: Value } | undefined>> {
  const answers = await askAll(contexts, find);
  if (!answers.ok) return answers;
  for (const { context, value } of answers.value.answered) {
    if (value !== undefined) return ok({ context, value });
  }
  const { failed } = answers.value;
  return failed.length === 0
    ? ok(undefined)
    : refuseUnreachable(answers.value, "It is in no other.");
}

export function unreachableIn({ failed }: Pick<Answers<unknown>, "failed">): {
  unreachable?: string[];
} {
  return failed.length > 0 ? { unreachable: failed.map(({ context }) => context.db.name) } : {};
}

export function refuseUnreachable(
  answers: Pick<Answers<unknown>, "failed">,
  consequence = "",
): Refusal {
  const names = unreachableIn(answers).unreachable?.join(", ");
  return refuse("unavailable", `No answer came from ${names}. ${consequence}`.trim());
}
