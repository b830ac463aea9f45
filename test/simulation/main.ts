// Runs seeds of the simulation in workerd, on a local D1. docs/guarantees.md says what it shows.
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { bundle } from "../support/bundle.ts";
import { readMigrations, startWorker } from "../support/local-worker.ts";
import { bundleMutant, LIKELY_SEEDS, MUTANTS, SIMULATION } from "./mutants.ts";

const USAGE = `Usage: npm run simulate -- [SEED | FIRST-LAST] [--trace] [--jobs N] [--mutants | --mutant NAME]

  SEED, FIRST-LAST  the seeds to run (default 1-1000)
  --trace           print every step
  --jobs N          the seeds or mutants to run at once (default: one for each core)
  --mutants         remove each safeguard in turn, and run seeds until one catches it
  --mutant NAME     the same for one of ${Object.keys(MUTANTS).join(", ")}`;

const { first, last, trace, jobs, mutants } = readArguments();
const intact = await bundle(SIMULATION);
const passed = mutants.length > 0 ? await catchMutants() : await runSeeds();
process.exitCode = passed ? 0 : 1;

function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        trace: { type: "boolean" },
        jobs: { type: "string", default: String(availableParallelism()) },
        mutants: { type: "boolean" },
        mutant: { type: "string", multiple: true, default: [] },
      },
    });
    const [, first, last = first] =
      /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(positionals.join() || "1-1000") ?? [];
    if (!(Number(first) <= Number(last)))
      throw new Error("Give one seed, or a range such as 1-50.");
    if (!/^[1-9]\d{0,2}$/.test(values.jobs)) throw new Error("Give --jobs from 1 to 999.");
    const unknown = values.mutant.find((name) => !Object.hasOwn(MUTANTS, name));
    if (unknown !== undefined) throw new Error(`There is no mutant "${unknown}".`);
    const mutants = values.mutants ? Object.keys(MUTANTS) : values.mutant;
    return {
      first: Number(first),
      last: Number(last),
      trace: values.trace,
      jobs: Number(values.jobs),
      mutants,
    };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function* seedsFrom(from: number, to: number) {
  for (let seed = from; seed <= to; seed++) yield seed;
}

/** Runs `work` once for each job. A trace is only readable from one. */
async function inEachJob(work: () => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: trace ? 1 : jobs }, work));
}

async function* outcomesOf(script: string, seeds: Iterable<number>) {
  const worker = await startWorker(script, {
    variables: { MIGRATIONS: readMigrations() },
    buckets: ["BUCKET"],
    moreDatabases: ["DB_2"],
  });
  const run = async (path: string) => {
    const response = await fetch(new URL(path, worker.url));
    return response.ok ? response.json() : { failure: await response.text(), tally: {}, trace: [] };
  };
  try {
    // Otherwise a replacement that merely throws would count as a mutant caught.
    const { failure } = script === intact ? { failure: null } : await run("/");
    if (failure !== null)
      throw new Error(`The mutant fails where no safeguard is needed. ${failure}`);
    for (const seed of seeds) {
      const outcome = await run(`/?seed=${seed}`);
      if (trace) console.log(outcome.trace.join("\n"));
      yield { seed, ...outcome };
    }
  } finally {
    await worker.stop();
  }
}

/** Each job has a Worker and a database of its own, and takes the next seed that is left. */
async function runSeeds(): Promise<boolean> {
  const startedAt = performance.now();
  const left = seedsFrom(first, last);
  const totals: Record<string, number> = {};
  let [done, failures] = [0, 0];
  await inEachJob(async () => {
    for await (const { seed, failure, tally } of outcomesOf(intact, left)) {
      for (const what in tally) totals[what] = (totals[what] ?? 0) + tally[what];
      if (failure !== null) {
        failures += 1;
        console.log(`Seed ${seed} FAILED. ${failure}`);
        console.log(`Rerun it: npm run simulate -- ${seed} --trace`);
      }
      done += 1;
      if (done % 50 === 0 || done === last - first + 1) {
        console.log(`${done} run, ${failures} failed, ${secondsSince(startedAt)} s`);
      }
    }
  });
  for (const what of Object.keys(totals).sort()) {
    console.log(`${String(totals[what]).padStart(9)} ${what}`);
  }
  return failures === 0;
}

/** Each job takes the next mutant that is left. */
async function catchMutants(): Promise<boolean> {
  const left = mutants.values();
  let survivors = 0;
  await inEachJob(async () => {
    for (const name of left) if (!(await isCaught(name))) survivors += 1;
  });
  return survivors === 0;
}

async function isCaught(name: string): Promise<boolean> {
  const startedAt = performance.now();
  const likely = [LIKELY_SEEDS[name]].filter((seed) => seed >= first && seed <= last);
  const seeds = new Set([...likely, ...seedsFrom(first, last)]);
  const caught = await firstFailure(await bundleMutant(MUTANTS[name]), seeds);
  const verdict = caught ? `caught by seed ${caught.seed}` : `SURVIVED seeds ${first}-${last}`;
  console.log(`${name}: ${verdict} in ${secondsSince(startedAt)} s`);
  if (!caught) return false;
  console.log(caught.failure.replace(/^/gm, "  "));
  if (!(await firstFailure(intact, [caught.seed]))) return true;
  console.log(`${name}: seed ${caught.seed} fails with the safeguard too, so it caught nothing.`);
  return false;
}

async function firstFailure(script: string, seeds: Iterable<number>) {
  for await (const outcome of outcomesOf(script, seeds)) {
    if (outcome.failure !== null) return outcome;
  }
}

function secondsSince(start: number): string {
  return ((performance.now() - start) / 1000).toFixed(1);
}
