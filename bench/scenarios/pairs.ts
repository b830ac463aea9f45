import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { SCRATCH_FOLDER, type Settings, sized } from "../settings.ts";
import { purchases } from "../workloads.ts";
import { burstWorkload } from "./burst.ts";

/** Medians of the same code differ by about this much, so a smaller loss cannot be told from none. */
const NOISE = 0.05;

/** Small requests with the bucket, without it, and on an older commit, in turns. */
export async function pairs(settings: Settings) {
  const { against } = settings;
  const variants = {
    ...(against && { [against]: { hasBucket: false, checkout: checkOut(against) } }),
    "no bucket": { hasBucket: false },
    bucket: { hasBucket: true },
  };
  const workloads = {
    "60 readings a request": burstWorkload(settings),
    ...(!settings.quick && { "1 event a request": purchases(sized(4000, settings), 1, "shipped") }),
  };
  for (const [title, workload] of Object.entries(workloads)) {
    console.log(`\n${title}`);
    const measures = Object.entries(variants).map(([name, variant]) => [
      name,
      () => round("sluice", { ...settings, ...variant }, workload),
    ]);
    const medians = await compare(settings.rounds, Object.fromEntries(measures));
    const [base, ...others] = Object.keys(variants);
    for (const name of others) {
      for (const figure of ["itemsPerSecond", "requestsPerSecond"]) {
        const ratio = medians[name][figure] / medians[base][figure];
        judge(`${figure}, ${name} ÷ ${base}`, ratio, { atLeast: 1 - NOISE });
      }
    }
  }
}

/** A commit's code and migrations under today's model. It finds today's packages in the folders above. */
function checkOut(commit: string): string {
  const folder = join(SCRATCH_FOLDER, "older");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const input = execFileSync("git", ["archive", commit], { maxBuffer: Infinity });
  execFileSync("tar", ["-x", "-C", folder, "src", "drizzle", "wrangler.toml"], { input });
  cpSync("bench", join(folder, "bench"), { recursive: true });
  return folder;
}
