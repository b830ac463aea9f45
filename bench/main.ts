// Measures what docs/performance.md reports. Run it on an otherwise idle machine.
import { cpus } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import { burst } from "./scenarios/burst.ts";
import { cost } from "./scenarios/cost.ts";
import { csv } from "./scenarios/csv.ts";
import { databases } from "./scenarios/databases.ts";
import { deliveries } from "./scenarios/deliveries.ts";
import { erasure } from "./scenarios/erasure.ts";
import { events } from "./scenarios/events.ts";
import { fileHeap, files } from "./scenarios/files.ts";
import { heap } from "./scenarios/heap.ts";
import { large } from "./scenarios/large.ts";
import { lone } from "./scenarios/lone.ts";
import { neighbour } from "./scenarios/neighbour.ts";
import { orders } from "./scenarios/orders.ts";
import { outage } from "./scenarios/outage.ts";
import { pairs } from "./scenarios/pairs.ts";
import { profile } from "./scenarios/profile.ts";
import { scale } from "./scenarios/scale.ts";
import { CONTENDERS, HEADLINE_ROUND_TRIP_MS } from "./settings.ts";

const USUAL = {
  burst,
  scale,
  cost,
  events,
  orders,
  deliveries,
  lone,
  neighbour,
  large,
  csv,
  heap,
  pairs,
  files,
  "file-heap": fileHeap,
  outage,
  erasure,
  databases,
};
const SCENARIOS = { ...USUAL, profile };
const BURST_ROUND_TRIPS_MS = [HEADLINE_ROUND_TRIP_MS, 0, 120];

const numberFrom = (least: number) => (text: string) => {
  if (Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Give a number from ${least} up.`);
};

const program = new Command("npm run bench --")
  .argument("[scenarios...]", `${Object.keys(SCENARIOS).join(", ")} (default: all but profile)`)
  .option("--quick", "one round at one latency, without the plain queue or variants", false)
  .option("--rounds <count>", "(default: 5, or 1 if quick)", numberFrom(1))
  .option(
    "--latency <ms>",
    "the round trip; 0 turns the model off (default: 30, and for the burst also 0 and 120)",
    numberFrom(0),
  )
  .addOption(new Option("--contender <names...>", "run only these").choices(CONTENDERS))
  .option("--size <share>", "run only this share of each workload", numberFrom(0.001), 1)
  .option("--processing <json>", "Sluice's `processing` option", (text) => JSON.parse(text), {})
  .option("--bucket", "bind the bucket, in the scenarios that do not decide that", false)
  .option("--against <commit>", "for pairs: run that commit's Sluice too")
  .parse();

const unknown = program.args.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) program.error(`There is no scenario "${unknown}". --help lists them.`);

const { quick, rounds = quick ? 1 : 5, latency, contender, size } = program.opts();
const { processing, bucket: hasBucket, against } = program.opts();
const usualContenders = quick ? ["sluice", "synchronous"] : CONTENDERS;
const contenders = contender ?? usualContenders;

function roundTripsOf(scenario: string): number[] {
  if (latency !== undefined) return [latency];
  return scenario === "burst" && !quick ? BURST_ROUND_TRIPS_MS : [HEADLINE_ROUND_TRIP_MS];
}

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, up to ${rounds} rounds`,
);
if (size !== 1) console.log(`Workloads are ${size} of their size, so the targets do not apply.`);
if (hasBucket) console.log("The bucket is bound.");
for (const name of program.args.length > 0 ? program.args : Object.keys(USUAL)) {
  for (const roundTripMs of roundTripsOf(name)) {
    console.log(
      `\n${name}, round trip: ${roundTripMs ? `${roundTripMs} ms` : "none, and no turns"}`,
    );
    await SCENARIOS[name]({
      rounds,
      roundTripMs,
      contenders,
      quick,
      size,
      processing,
      hasBucket,
      against,
    });
  }
}
