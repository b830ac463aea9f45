import {
  type Call,
  type CallMatcher,
  inserts,
  usesBucket,
  usesDatabase,
} from "../support/calls.ts";

const CALLS_OF = {
  database: usesDatabase,
  bucket: usesBucket(),
  /** As a database that is nearly full, which still reads and makes small changes. */
  intake: inserts("sluice_requests"),
} satisfies Record<string, CallMatcher>;

/** A time in which a part refuses every call, or holds them all and runs them at its end. */
export interface Spell {
  part: keyof typeof CALLS_OF;
  kind: "stalls" | "refuses";
  until: number;
  /** The one database that it strikes, if not all. */
  database?: string;
}

export class Spells {
  #all: Spell[] = [];

  begin(spell: Spell): void {
    this.#all.push(spell);
  }

  /** One that keeps this call from running now. */
  over(call: Call, now: number): Spell | undefined {
    return this.#all.find(
      ({ part, until, database = call.database }) =>
        now < until && CALLS_OF[part](call) && database === call.database,
    );
  }

  /** Whether the database is. */
  isStalling(now: number): boolean {
    return this.over({ database: "DB", statements: [] }, now)?.kind === "stalls";
  }
}
