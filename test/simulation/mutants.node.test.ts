import { expect, test } from "vitest";
import { bundleMutant, MUTANTS } from "./mutants.ts";

test.for(Object.keys(MUTANTS))("the mutant %s finds the exports that it replaces", async (name) => {
  expect(await bundleMutant(MUTANTS[name])).toContain("test/simulation/replacements.ts");
});

test("a mutant whose export has moved or is renamed cannot be built", async () => {
  await expect(bundleMutant({ "src/base/time.ts": "changeRow" })).rejects.toThrow(
    /No matching export.*changeRow/,
  );
  expect(() => bundleMutant({ "src/gone.ts": "changeRow" })).toThrow("no src/gone.ts");
});
