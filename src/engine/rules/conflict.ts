import type { LedgerEntry } from "./decision.ts";
import type { Evaluation } from "./evaluate.ts";

/** How an event differs from the first copy with its id, if it does. */
export function conflictOf(
  event: NonNullable<Evaluation["event"]>,
  first: LedgerEntry,
): string | null {
  if (first.fingerprint !== event.fingerprint) return "This event id was used for other content.";
  const path = first.reads && event.context.difference(JSON.parse(first.reads), event.reads);
  if (!path) return null;
  return (
    `This event id was used with another value of ${path.join(".")}, which the handler reads. If ` +
    "ids are unique only within that value, set `event.scope`. If it may differ between copies, " +
    `list ${asVolatileField(path)} in \`event.volatile\`.`
  );
}

/** A path as the user would write it. All headers, or the whole envelope, have no such form. */
function asVolatileField([root, ...names]: readonly string[]): string {
  if (names.length === 0) return "each field that differs";
  return `{ ${root === "envelope" ? root : "header"}: ${JSON.stringify(names.join("."))} }`;
}
