import { actualTables } from "../support/purchase-model.ts";
import { checkIntake } from "./check-intake.ts";
import { checkReceipts } from "./check-receipts.ts";
import { checkRelated } from "./check-related.ts";
import { checkRepairs } from "./check-repairs.ts";
import { checkReplies } from "./check-replies.ts";
import { checkTotals } from "./check-totals.ts";
import { bucketCoverageOf, coverageOf } from "./coverage.ts";
import { demand, demandEqual, inAnyOrder } from "./demand.ts";
import { assuredParentOf, modelOf } from "./model.ts";
import { MAIL } from "./people-app.ts";
import { BILLER } from "./tenant-app.ts";
import { testimonyOf } from "./witness.ts";
import {
  FOREIGN_KEY_ROLLBACKS,
  INJECTED_BUCKET_ERROR,
  INJECTED_ERROR,
  type World,
} from "./world.ts";

/** How the messages end that an injected error, or a stall, leads to. */
const FAULT_MESSAGES = [
  INJECTED_ERROR.replace("D1_ERROR: ", ""),
  INJECTED_BUCKET_ERROR,
  "did not answer in time.",
];

const SILENT_DATABASE = /^DB(_2)? did not answer( within \d+ s)?\.$/;

/** What a reader logs whose payload is pruned or rewritten under it. Its next try must succeed. */
const OVERTAKEN_READ = /does not have the payload as it was stored|does not match its layout/;

/** Throws at the first promise that a world at rest has broken. */
export async function check(world: World): Promise<void> {
  const testimony = await testimonyOf(world);
  const { requests, stamps, owedCalls } = testimony;
  const isModelled = ({ destination }) => destination !== MAIL && destination !== BILLER;
  const discardedCalls = testimony.discardedCalls.filter(isModelled);
  checkNothingThrew(world);
  await checkIntake(world, testimony);
  const model = modelOf(requests);
  checkRepairs(world, requests, discardedCalls);
  checkStamps(stamps);
  await checkTables(world.sluice, model);
  await checkRelated(world, testimony, model);
  checkCalls(world.calls.filter(isModelled), discardedCalls, model);
  checkOrderOfCalls(world.calls, owedCalls);
  await checkReplies(world, testimony);
  await checkReceipts(world, model);
  await checkTotals(world, requests);
  checkFirstCopies(world, requests, model);
  checkWrittenReadings(requests, stamps);
  checkParentsWentFirst(world, model);
  Object.assign(
    world.tally,
    coverageOf(testimony, model),
    world.bucket && bucketCoverageOf(world, testimony),
  );
}

/** Sluice logs an error and carries on, so a retry would hide a bug that only throws at times. */
export function checkNothingThrew({ sluice, settings, erasures }: World): void {
  const mayBeOvertaken = !!settings.retention || erasures.length > 0;
  const isExplained = (reason: string) =>
    FAULT_MESSAGES.some((text) => reason.endsWith(text)) ||
    SILENT_DATABASE.test(reason) ||
    (mayBeOvertaken && OVERTAKEN_READ.test(reason));
  const failures = sluice.logs.filter(
    ({ event, reason }) =>
      (event.endsWith("_failed") || (event === "drain" && reason)) && !isExplained(reason),
  );
  demandEqual("Errors that no fault explains", failures, []);
}

function checkStamps(stamps): void {
  for (const [row, notes] of Map.groupBy(stamps, ({ row }) => row)) {
    const fall = notes.findIndex(({ stamp }, at) => at > 0 && !(stamp >= notes[at - 1].stamp));
    demand(fall < 0, `The stamp of ${row} fell: ${notes[fall - 1]?.stamp}, ${notes[fall]?.stamp}`);
  }
}

async function checkTables(sluice, model): Promise<void> {
  const tables = {
    ...(await actualTables(sluice)),
    readings: await sluice.sql("SELECT device_id deviceId, at, value, label FROM readings"),
    wallets: await sluice.sql("SELECT id, balance FROM wallets"),
    orders: await sluice.sql("SELECT id, note FROM baskets"),
    lines: await sluice.sql("SELECT id, order_id orderId, quantity FROM lines"),
  };
  for (const [name, rows] of Object.entries(model.tables)) {
    demandEqual(`The table ${name}`, inAnyOrder(tables[name]), inAnyOrder(rows));
  }
}

/** A receiver that drops the repeats of a key has acted once on all that it is still owed. */
function checkCalls(calls, discardedCalls, model): void {
  const settled = [...calls, ...discardedCalls.map((call) => ({ ...call, acted: true }))];
  const actedOn = [...Map.groupBy(settled, ({ key }) => key)].map(([key, copies]) => {
    demand(new Set(copies.map(({ body }) => body)).size === 1, `The bytes of ${key} changed.`);
    return copies.some(({ acted }) => acted) ? JSON.parse(copies[0].body) : null;
  });
  demandEqual("The calls acted on", inAnyOrder(actedOn), inAnyOrder(model.calls));
}

/** The order key of a credit's call is its wallet. A call may be repeated, but never after the next. */
function checkOrderOfCalls(calls, owedCalls): void {
  const ordered = owedCalls.filter(({ body }) => JSON.parse(body).wallet);
  for (const [wallet, owed] of Map.groupBy(ordered, ({ body }) => JSON.parse(body).wallet)) {
    const committed = owed.map(({ key }) => key);
    const made = calls.map(({ key }) => key).filter((key) => committed.includes(key));
    const collapsed = made.filter((key, at) => key !== made[at - 1]);
    demandEqual(`The order of the calls about ${wallet}`, collapsed, committed);
  }
}

/** Of the copies of an event, exactly one is not a duplicate. None is a duplicate of itself. */
function checkFirstCopies({ settings }: World, requests, model): void {
  for (const [name, expected] of Object.entries(model.firstCopies)) {
    const counted = totalOf(requests, name, ["applied", "unchanged", "stale"]);
    // The id of an event that only writes rows is pruned, and a copy then runs again, harmlessly.
    const mayRunAgain = name !== "credits" && settings.retention && counted > expected;
    if (!mayRunAgain) demandEqual(`The ${name} that were not duplicates`, counted, expected);
  }
}

/** The table can be right though a consumer planned on a row that had changed. Its receipt is not. */
function checkWrittenReadings(requests, stamps): void {
  const ofReadings = stamps.filter(({ table }) => table === "readings");
  // A rebuild writes a stamp again, and counts in no receipt.
  const writes = [...Map.groupBy(ofReadings, ({ stamp }) => stamp).values()].map(([one]) => one);
  const changes = writes.filter(({ isChange }) => isChange).length;
  demandEqual(
    "The readings counted as applied, and as unchanged",
    [totalOf(requests, "readings", ["applied"]), totalOf(requests, "readings", ["unchanged"])],
    [changes, writes.length - changes],
  );
}

/** Halving would find the right result despite statements in the wrong order, at many more calls. */
function checkParentsWentFirst({ tally }: World, { items }): void {
  const lines = items.filter(({ sent }) => sent.kind === "line");
  if (!lines.every((line) => assuredParentOf(line.sent, line))) return;
  demand(!tally[FOREIGN_KEY_ROLLBACKS], "A foreign key failed, though each parent came first.");
}

/** The items of a source that its receipts count under these outcomes. */
function totalOf(requests, name: string, outcomes: readonly string[]): number {
  return requests
    .filter(({ source }) => source === name)
    .flatMap(({ states }) => outcomes.map((outcome) => states.at(-1).counts[outcome] ?? 0))
    .reduce((sum, count) => sum + count, 0);
}
