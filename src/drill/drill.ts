import { checkTargets } from "../admin/doctor/check-tables.ts";
import type { TrialInput } from "../admin/trials/open-trial.ts";
import { ok, type Result, refuse } from "../base/errors.ts";
import type { WorkerOptions } from "../define/config.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import type { Counts, Outcome } from "../formats/outcomes.ts";
import type { StoredRequest } from "../inbox/requests.ts";
import { ownTables, readCatalog } from "../platform/catalog.ts";
import { CAUSES, type Cause, disagree } from "./causes.ts";
import { type Dataset, readDataset } from "./dataset.ts";
import { compareStates, type Differences, type FinalState, readFinalState } from "./final-state.ts";
import { SimulatedWorker } from "./simulated-worker.ts";
import { copyTables, restoreTables } from "./tables.ts";

/** The most requests that a sample is split into, minutes apart. */
const MAX_REQUESTS = 8;

/** Shuffled orders to try. The reverse order is tried too, since it swaps every pair of items. */
const SHUFFLES = 3;

/** The transactions that one request is cut into, so that a crash can fall between two. */
const CHUNKS = 3;

const OTHERS_TABLE = "If another project makes the table, name its folder with --migrations.";

const NO_EFFECT =
  "No item of the sample changed anything, so the drill would prove nothing. It starts from the " +
  "tables that your migrations leave: the sample must make the rows that it updates or refers to.";

export interface DrillReport {
  source: string;
  passed: boolean;
  items: number;
  /** The outcomes of the plain run, with which the others are compared. */
  counts: Counts;
  rows: number;
  /** Rows that several items write differently. With none, order was not tested. */
  contestedRows: number;
  rejected: Dataset["rejected"];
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

/** Processes a sample in order, then twice, shuffled and with crashes, and compares the results. */
export async function drill(
  options: WorkerOptions,
  env: Record<string, unknown>,
  input: TrialInput,
): Promise<Result<DrillReport>> {
  const context = new SimulatedWorker(options, env).context();
  const read = await readDataset(context, input);
  if (!read.ok) return read;
  const dataset = read.value;
  const tables = new Set([...dataset.writes.values()].flat().map(({ table }) => table.name));
  const fault = (await checkTargets(context)).find((f) => f.remedy && tables.has(f.subject));
  if (fault) {
    return refuse(
      "conflict",
      `After your migrations, in ${fault.subject}: ${fault.detail} ${OTHERS_TABLE}`,
    );
  }

  const run = await prepareRuns(options, env, dataset, [...tables]);
  const inOrder = (order: readonly number[]) => (worker: SimulatedWorker) =>
    deliver(worker, dataset, order);
  const plain = await run(inOrder(dataset.active));
  if (!plain.counts.applied) return refuse("conflict", NO_EFFECT);
  const differ = (state: FinalState, cause?: Cause): Differences =>
    compareStates(dataset, [plain, state], cause);
  // If two plain runs differ, the handler is impure, and order is not the cause.
  const isPure = isEmpty(differ(await run(inOrder(dataset.active))));

  const twice = await run(async (worker) => {
    await deliver(worker, dataset, dataset.active);
    await deliver(worker, dataset, dataset.active);
  });
  const shuffled: Differences[] = [];
  for (const order of ordersOf(dataset.active)) {
    shuffled.push(differ(await run(inOrder(order)), isPure ? undefined : "impure_handler"));
  }
  const crashed = await crashAtEachCall(run, dataset);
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
    source: dataset.source,
    passed: drills.every(({ passed }) => passed),
    items: dataset.itemCount,
    counts: plain.counts,
    rows: dataset.writes.size,
    contestedRows: [...dataset.writes.values()].filter(disagree).length,
    rejected: dataset.rejected,
    drills,
    causes: Object.fromEntries(causes.map((cause) => [cause, CAUSES[cause]])),
  });
}

/** Each run starts from the tables as the migrations left them. */
async function prepareRuns(
  options: WorkerOptions,
  env: Record<string, unknown>,
  dataset: Dataset,
  targetTables: readonly string[],
): Promise<Run> {
  const chunked = {
    ...options,
    processing: { chunkItems: Math.ceil(dataset.active.length / CHUNKS) },
  };
  const { db } = new SimulatedWorker(options, env).context();
  const names = [...targetTables, ...ownTables().map(({ name }) => name)];
  const tables = (await readCatalog(db, names)).map(({ columns }, at) => ({
    name: names[at] ?? "",
    columns: columns.map(({ name }) => name),
  }));
  await copyTables(db, names);
  return async (scenario) => {
    await restoreTables(db, tables);
    const worker = new SimulatedWorker(chunked, env);
    await scenario(worker);
    const counts = sumCounts(await worker.settle());
    return { ...(await readFinalState(db, dataset)), counts };
  };
}

async function deliver(
  worker: SimulatedWorker,
  dataset: Dataset,
  order: readonly number[],
): Promise<void> {
  const size = Math.ceil(order.length / MAX_REQUESTS);
  for (let start = 0; start < order.length; start += size) {
    await worker.post(dataset.source, await dataset.requestOf(order.slice(start, start + size)));
    await worker.drain();
  }
}

/** Shuffled by a hash, so that a drill gives the same answer every time. */
function ordersOf(indexes: readonly number[]): number[][] {
  const shuffles = Array.from({ length: SHUFFLES }, (_, seed) =>
    indexes
      .map((index) => ({ index, rank: fingerprint([seed, index]) }))
      .sort((a, b) => (a.rank < b.rank ? -1 : 1))
      .map(({ index }) => index),
  );
  return [indexes.toReversed(), ...shuffles];
}

/** One run for each call that the consumer makes to D1, with the sample in one request. */
async function crashAtEachCall(run: Run, dataset: Dataset): Promise<FinalState[]> {
  const states: FinalState[] = [];
  for (;;) {
    let hasCrashed = false;
    const state = await run(async (worker) => {
      await worker.post(dataset.source, await dataset.requestOf(dataset.active));
      hasCrashed = await worker.crashAfter(states.length + 1);
    });
    if (!hasCrashed) return states;
    states.push(state);
  }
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
