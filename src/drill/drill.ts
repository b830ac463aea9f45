import { checkTargets } from "../admin/doctor/check-tables.ts";
import type { TrialInput } from "../admin/trials/open-trial.ts";
import { ok, type Result, refuse } from "../base/errors.ts";
import type { WorkerOptions } from "../define/config.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import type { Counts, Outcome } from "../formats/outcomes.ts";
import type { StoredRequest } from "../inbox/requests.ts";
import { ownTables, readCatalog } from "../platform/catalog.ts";
import { CAUSES, type Cause, disagree } from "./causes.ts";
import { type Dataset, type Part, readDataset } from "./dataset.ts";
import { compareStates, type Differences, type FinalState, readFinalState } from "./final-state.ts";
import { type Setup, SimulatedWorker } from "./simulated-worker.ts";
import { copyTables, restoreTables } from "./tables.ts";

/** The most requests that a sample is split into, minutes apart. */
const MAX_REQUESTS = 8;

/** Shuffled orders to try. The reverse order is tried too, since it swaps every pair of items. */
const SHUFFLES = 3;

/** The transactions that one request is cut into, so that a crash can fall between two. */
const CHUNKS = 3;

/** It fits a tenant column of text and one of integers. */
const DEFAULT_TENANT = "1";

const OTHERS_TABLE = "If another project makes the table, name its folder with --migrations.";

const NO_EFFECT =
  "No item of the sample changed anything, so the drill would prove nothing. It starts from the " +
  "tables that your migrations leave. Give the rows that it updates or refers to with --seed, or " +
  "in a sample for the source that makes them.";

export interface DrillReport {
  /** The first of `sources`. */
  source: string;
  sources: string[];
  passed: boolean;
  items: number;
  /** The outcomes of the plain run, with which the others are compared. */
  counts: Counts;
  rows: number;
  /** Rows that several items write differently. With none, order was not tested. */
  contestedRows: number;
  rejected: Dataset["rejected"];
  withoutSubject: Dataset["withoutSubject"];
  drills: ({
    name: "twice" | "shuffled" | "crashed";
    runs: number;
    passed: boolean;
  } & Differences)[];
  causes: Partial<Record<Cause, string>>;
}

type Run = (
  scenario: (worker: SimulatedWorker) => Promise<void>,
) => Promise<FinalState & { counts: Counts }>;

/** Processes samples in order, then twice, shuffled and with crashes, and compares the results. */
export async function drill(
  options: WorkerOptions,
  env: Record<string, unknown>,
  samples: readonly TrialInput[],
): Promise<Result<DrillReport>> {
  const tenant = samples[0]?.tenant ?? DEFAULT_TENANT;
  const inputs = samples.map((sample) => ({
    ...sample,
    tenant: options.sources[sample.source]?.auth.tenantOf && tenant,
  }));
  const setup = { options, env, tenant };
  const context = new SimulatedWorker(setup).context();
  const read = await readDataset(context, inputs);
  if (!read.ok) return read;
  const dataset = read.value;
  const tables = new Set(dataset.targets.map(({ name }) => name));
  const fault = (await checkTargets(context)).find((f) => f.remedy && tables.has(f.subject));
  if (fault) {
    return refuse(
      "conflict",
      `After your migrations, in ${fault.subject}: ${fault.detail} ${OTHERS_TABLE}`,
    );
  }

  const run = await prepareRuns(setup, dataset, [...tables]);
  const { parts } = dataset;
  const inOrder = (order: readonly Part[]) => (worker: SimulatedWorker) => deliver(worker, order);
  const plain = await run(inOrder(parts));
  if (!plain.counts.applied) return refuse("conflict", NO_EFFECT);
  const differ = (state: FinalState, cause?: Cause): Differences =>
    compareStates(dataset, [plain, state], cause);
  // If two plain runs differ, the handler is impure, and order is not the cause.
  const isPure = isEmpty(differ(await run(inOrder(parts))));

  const twice = await run(async (worker) => {
    await deliver(worker, parts);
    await deliver(worker, parts);
  });
  const shuffled: Differences[] = [];
  for (const order of ordersOf(parts)) {
    shuffled.push(differ(await run(inOrder(order)), isPure ? undefined : "impure_handler"));
  }
  const crashed = await crashAtEachCall(run, parts);
  const drills = [
    summarise("twice", [differ(twice, "impure_handler")]),
    summarise("shuffled", shuffled),
    summarise(
      "crashed",
      crashed.map((state) => differ(state, "impure_handler")),
    ),
  ];
  const causes = drills.flatMap(({ rows, calls }) => [...rows, ...calls].map(({ cause }) => cause));
  return ok({
    source: dataset.sources[0] ?? "",
    sources: dataset.sources,
    passed: drills.every(({ passed }) => passed),
    items: dataset.itemCount,
    counts: plain.counts,
    rows: dataset.writes.size,
    contestedRows: [...dataset.writes.values()].filter(disagree).length,
    rejected: dataset.rejected,
    withoutSubject: dataset.withoutSubject,
    drills,
    causes: Object.fromEntries(causes.map((cause) => [cause, CAUSES[cause]])),
  });
}

/** Each run starts from the tables as the migrations and the seed left them. */
async function prepareRuns(
  setup: Setup,
  dataset: Dataset,
  targetTables: readonly string[],
): Promise<Run> {
  const chunked = {
    ...setup.options,
    processing: {
      chunkItems: Math.ceil(dataset.parts.flatMap(({ indexes }) => indexes).length / CHUNKS),
    },
  };
  const { db } = new SimulatedWorker(setup).context();
  const names = [...targetTables, ...ownTables().map(({ name }) => name)];
  const tables = (await readCatalog(db, names)).map(({ columns }, at) => ({
    name: names[at] ?? "",
    columns: columns.map(({ name }) => name),
  }));
  await copyTables(db, names);
  return async (scenario) => {
    await restoreTables(db, tables);
    const worker = new SimulatedWorker({ ...setup, options: chunked });
    await scenario(worker);
    const counts = sumCounts(await worker.settle());
    return { ...(await readFinalState(db, dataset)), counts };
  };
}

async function deliver(worker: SimulatedWorker, order: readonly Part[]): Promise<void> {
  const size = Math.ceil(order.length / MAX_REQUESTS);
  for (let start = 0; start < order.length; start += size) {
    await post(worker, order.slice(start, start + size));
    await worker.drain();
  }
}

/** One request for each sample that has some of these parts. */
async function post(worker: SimulatedWorker, parts: readonly Part[]): Promise<void> {
  for (const [sample, own] of Map.groupBy(parts, ({ sample }) => sample)) {
    await worker.post(sample.source, await sample.requestOf(own.flatMap(({ indexes }) => indexes)));
  }
}

/** Shuffled by a hash, so that a drill gives the same answer every time. */
function ordersOf(parts: readonly Part[]): Part[][] {
  const shuffles = Array.from({ length: SHUFFLES }, (_, seed) =>
    parts
      .map((part, position) => ({ part, rank: fingerprint([seed, position]) }))
      .sort((a, b) => (a.rank < b.rank ? -1 : 1))
      .map(({ part }) => part),
  );
  return [parts.toReversed(), ...shuffles];
}

/** One run for each call that the consumer makes to D1, with each sample in one request. */
async function crashAtEachCall(run: Run, parts: readonly Part[]): Promise<FinalState[]> {
  const samples = [...Map.groupBy(parts, ({ sample }) => sample).values()];
  const states: FinalState[] = [];
  for (const crashing of samples) {
    for (let calls = 1, hasCrashed = true; hasCrashed; calls++) {
      const state = await run(async (worker) => {
        for (const own of samples) {
          await post(worker, own);
          if (own === crashing) hasCrashed = await worker.crashAfter(calls);
          // The next sample follows this one as in the plain run, so only the crash differs.
          if (own !== samples.at(-1)) await worker.settle();
        }
      });
      if (hasCrashed) states.push(state);
    }
  }
  return states;
}

/** The differences shown are those of the first run that had any. */
function summarise(
  name: DrillReport["drills"][number]["name"],
  runs: readonly Differences[],
): DrillReport["drills"][number] {
  const failed = runs.find((differences) => !isEmpty(differences));
  return { name, runs: runs.length, passed: !failed, rows: [], calls: [], ...failed };
}

function isEmpty({ rows, calls }: Differences): boolean {
  return rows.length === 0 && calls.length === 0;
}

function sumCounts(requests: readonly StoredRequest[]): Counts {
  const sums: Counts = {};
  for (const [outcome, count] of requests.flatMap(({ counts }) => Object.entries(counts))) {
    if (count > 0) sums[outcome as Outcome] = (sums[outcome as Outcome] ?? 0) + count;
  }
  return sums;
}
