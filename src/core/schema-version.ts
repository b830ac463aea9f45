import { select } from "./event.ts";
import { isRecord } from "./json.ts";
import { ItemError } from "./outcomes.ts";
import type { ItemContext, SchemaVersionOptions } from "./source.ts";

/** The item as the current version spells it. An unknown version is never guessed at. */
export function lift(
  { from, current, assume, lift: steps = {} }: SchemaVersionOptions,
  item: unknown,
  headers: ItemContext["headers"],
): unknown {
  if (!isRecord(item)) return item;
  const stated = select(from, item, headers) ?? assume;
  if (!/^\d{1,9}$/.test(String(stated))) {
    throw new ItemError("unknown_schema_version", "The schema version is missing or not a number.");
  }
  const version = Number(stated);
  if (version > current || (version < current && !steps[version])) {
    const message = `Schema version ${version} is unknown. The current one is ${current}.`;
    throw new ItemError("unknown_schema_version", message);
  }
  let lifted = item;
  for (let step = version; step < current; step++) lifted = steps[step]?.(lifted) ?? lifted;
  return lifted;
}
