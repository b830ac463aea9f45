import { demandEqual } from "./demand.ts";
import type { World } from "./world.ts";

/** Status counts each item once, under the outcome with which it first ended. */
export async function checkTotals({ sluice }: World, requests): Promise<void> {
  const { sources } = await sluice.admin("/v1/admin/status");
  for (const [source, own] of Map.groupBy(requests, ({ source }) => source)) {
    const ends = own.flatMap(({ items, states }) =>
      items.slice(0, states.at(-1)?.cursor ?? 0).flatMap(({ runs }) => firstEndOf(runs)),
    );
    const { waiting, ...ended } = sources.find(({ name }) => name === source).totals.items;
    demandEqual(
      `The items of ${source} that status counts as ended, and as rejected`,
      [Object.values(ended).reduce((sum, count) => sum + count), ended.rejected],
      [ends.length, ends.filter((outcome) => outcome === "rejected").length],
    );
  }
}

/** A plain record that was written at its first run has no runs, and one that only waited no end. */
function firstEndOf(runs): string[] {
  if (runs.length === 0) return ["written"];
  return runs.flatMap(({ outcome }) => (outcome === "waiting" ? [] : outcome)).slice(0, 1);
}
