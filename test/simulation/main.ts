// Runs seeds of the simulation in workerd, on a local D1. docs/guarantees.md says what it shows.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { bundle } from "../support/bundle.ts";
import { readMigrations, startWorker } from "../support/local-worker.ts";
import { bundleMutant, MUTANTS, SIMULATION } from "./mutants.ts";

const USAGE = `Usage: npm run simulate -- [SEED | FIRST-LAST] [--trace] [--mutants | --mutant NAME]

  SEED, FIRST-LAST  the seeds to run (default 1-1000)
  --trace           print every step
  --mutants         remove each safeguard in turn, and run seeds until one catches it
  --mutant NAME     the same for one of ${Object.keys(MUTANTS).join(", ")}`;

const { first, last, trace, mutants } = readArguments();
const intact = await bundle(SIMULATION);
const passed = mutants.length > 0 ? await catchMutants() : await runSeeds();
process.exitCode = passed ? 0 : 1;

function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        trace: { type: "boolean" },
        mutants: { type: "boolean" },
        mutant: { type: "string", multiple: true, default: [] },
      },
    });
    const [, first, last = first] =
      /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(positionals.join() || "1-1000") ?? [];
    if (!(Number(first) <= Number(last)))
      throw new Error("Give one seed, or a range such as 1-50.");
    const unknown = values.mutant.find((name) => !Object.hasOwn(MUTANTS, name));
    if (unknown !== undefined) throw new Error(`There is no mutant "${unknown}".`);
    const mutants = values.mutants ? Object.keys(MUTANTS) : values.mutant;
    return { first: Number(first), last: Number(last), trace: values.trace, mutants };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

async function* outcomesOf(script: string, from = first, to = last) {
  const worker = await startWorker(script, { variables: { MIGRATIONS: readMigrations() } });
  const run = async (path: string) => {
    const response = await fetch(new URL(path, worker.url));
    return response.ok ? response.json() : { failure: await response.text(), tally: {}, trace: [] };
  };
  try {
    // Otherwise a replacement that merely throws would count as a mutant caught.
    const { failure } = script === intact ? { failure: null } : await run("/");
    if (failure !== null) throw new Error(`The mutant fails with no fault at all. ${failure}`);
    for (let seed = from; seed <= to; seed++) {
      const outcome = await run(`/?seed=${seed}`);
      if (trace) console.log(outcome.trace.join("\n"));
      yield { seed, ...outcome };
    }
  } finally {
    await worker.stop();
  }
}

async function runSeeds(): Promise<boolean> {
  const startedAt = performance.now();
  const totals: Record<string, number> = {};
  let failures = 0;
  for await (const { seed, failure, tally } of outcomesOf(intact)) {
    for (const what in tally) totals[what] = (totals[what] ?? 0) + tally[what];
    if (failure !== null) {
      failures += 1;
      console.log(`Seed ${seed} FAILED. ${failure}\nRerun it: npm run simulate -- ${seed} --trace`);
    }
    const done = seed - first + 1;
    if (done % 50 === 0 || seed === last) {
      console.log(`${done} run, ${failures} failed, ${secondsSince(startedAt)} s`);
    }
  }
  for (const what of Object.keys(totals).sort()) {
    console.log(`${String(totals[what]).padStart(9)} ${what}`);
  }
  return failures === 0;
}

/** Each core takes the next mutant that is left. */
async function catchMutants(): Promise<boolean> {
  const left = mutants.values();
  let survivors = 0;
  const work = async () => {
    for (const name of left) if (!(await isCaught(name))) survivors += 1;
  };
  await Promise.all(Array.from({ length: trace ? 1 : availableParallelism() }, work));
  return survivors === 0;
}

async function isCaught(name: string): Promise<boolean> {
  const startedAt = performance.now();
  const caught = await firstFailure(await bundleMutant(MUTANTS[name]));
  const verdict = caught ? `caught by seed ${caught.seed}` : `SURVIVED seeds ${first}-${last}`;
  console.log(`${name}: ${verdict} in ${secondsSince(startedAt)} s`);
  if (!caught) return false;
  console.log(caught.failure.replace(/^/gm, "  "));
  if (!(await firstFailure(intact, caught.seed, caught.seed))) return true;
  console.log(`${name}: seed ${caught.seed} fails with the safeguard too, so it caught nothing.`);
  return false;
}

async function firstFailure(script: string, from?: number, to?: number) {
  for await (const outcome of outcomesOf(script, from, to)) {
    if (outcome.failure !== null) return outcome;
  }
}

function secondsSince(start: number): string {
  return ((performance.now() - start) / 1000).toFixed(1);
}
