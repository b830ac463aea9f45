import type { Hono, Context as HonoContext } from "hono";
import { isoTime } from "../base/time.ts";
import { readTypedTime } from "../base/typed-time.ts";
import type { Context } from "../engine/context.ts";

export type ConsoleEnv = {
  Bindings: { context: Context };
  Variables: {
    /** The name given at sign-in. It is empty if nobody is signed in. */
    operator: string;
    /** Set on the one page that follows a change. */
    report?: Report;
    /** What a POST form's fields hold. Those of a GET form come from the address. */
    typed?: Fields;
    /** The databases whose part the page lacks. */
    unreachable?: string[];
    /** The faults, by field, that the page has yet to show. */
    faults?: Map<string, string>;
  };
};

/** What a change really did, in the past tense, so that it stays true. */
export interface Report {
  /** `good` only if all that was confirmed was done. Part of it, or nothing, is `warn`. */
  tone: "good" | "warn";
  text: string;
}

export type Pages = Hono<ConsoleEnv>;

/** One HTTP request to the console. */
export type PageContext = HonoContext<ConsoleEnv>;

export type Fields = Record<string, string | undefined>;

/** A POST with this field changes nothing. It shows the question again, with what was typed. */
export const REVIEW_FIELD = "review";

/** Starts the name of each field that the sign-in form carries for another form. */
export const KEPT_PREFIX = "kept.";

/** A browser's date field sends no zone, and the console's times are all UTC. */
export function queryOf(c: PageContext): Fields {
  const query = withoutBlanks(c.req.query());
  for (const name of ["from", "to"]) {
    const at = readTypedTime(query[name] ?? "", { isUtc: true });
    if (at !== undefined) query[name] = isoTime(at);
  }
  return query;
}

/** A form that comes back from signing in is for review: signing in confirms nothing. */
export async function formOf(c: PageContext): Promise<Fields> {
  const posted = await postedOf(c);
  const kept = keptIn(posted);
  return Object.keys(kept).length > 0 ? { ...kept, [REVIEW_FIELD]: "1" } : posted;
}

export async function postedOf(c: PageContext): Promise<Fields> {
  return withoutBlanks(await c.req.parseBody());
}

export function keptIn(posted: Fields): Fields {
  const kept = Object.entries(posted).filter(([name]) => name.startsWith(KEPT_PREFIX));
  return Object.fromEntries(kept.map(([name, value]) => [name.slice(KEPT_PREFIX.length), value]));
}

/** A form sends the fields that were left blank too. They mean "not given". */
function withoutBlanks(fields: Record<string, unknown>): Fields {
  const given = Object.entries(fields).filter(
    (field): field is [string, string] => typeof field[1] === "string" && field[1].trim() !== "",
  );
  return Object.fromEntries(given);
}

/** The URL under which all of Sluice's routes are, for a page to show. */
export function baseUrlOf(c: PageContext): string {
  return new URL(c.req.url).origin + c.env.context.config.basePath;
}
