import { expect, test } from "vitest";
import { bundleMutant, MUTANTS } from "./mutants.ts";

test("every mutant finds the exports that it replaces", async () => {
  const all = Object.values(MUTANTS).flatMap((mutant) => Object.entries(mutant));
  const byModule = [...Map.groupBy(all, ([file]) => file).values()];
  // Bundling is slow, so each bundle takes one replacement from every module that has any left.
  while (byModule.some((left) => left.length > 0)) {
    const together = Object.fromEntries(byModule.flatMap((left) => left.splice(0, 1)));
    expect(await bundleMutant(together)).toContain("test/simulation/replacements.ts");
  }
});

test("a mutant whose export has moved or is renamed cannot be built", async () => {
  await expect(bundleMutant({ "src/base/time.ts": "changeRow" })).rejects.toThrow(
    /No matching export.*changeRow/,
  );
  expect(() => bundleMutant({ "src/gone.ts": "changeRow" })).toThrow("no src/gone.ts");
});
