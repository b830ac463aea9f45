import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { eachContender, type Settings, sized } from "../settings.ts";
import { readings } from "../workloads.ts";

/** Multiples of the synchronous baseline, by round trip. */
const TARGETS = {
  0: { stored: 1.2, accepted: 2 },
  30: { stored: 2, accepted: 3 },
  120: { stored: 1.2, accepted: 1.5 },
};

/** 2,000 requests of 60 new readings. */
export const burstWorkload = (settings: Settings) => readings(sized(2000, settings), 60);

/** The burst, against both baselines. */
export async function burst(settings: Settings) {
  const workload = burstWorkload(settings);
  const contenders = (names) =>
    eachContender(settings, (name) => round(name, settings, workload), names);
  const medians = {
    ...(await compare(settings.rounds, contenders(["sluice", "synchronous"]))),
    // Under the model it takes minutes, nearly all of them spent in waits that do not vary.
    ...(await compare(settings.roundTripMs > 0 ? 1 : settings.rounds, contenders(["plain-queue"]))),
  };
  const judgeRatio = (title, figure, baseline, target) => {
    if (!medians.sluice || !medians[baseline]) return;
    judge(`${title} ÷ ${baseline}`, medians.sluice[figure] / medians[baseline][figure], target);
  };
  const { stored, accepted } = TARGETS[settings.roundTripMs] ?? {};
  judgeRatio("Records stored a second", "itemsPerSecond", "synchronous", { atLeast: stored });
  judgeRatio("Requests accepted a second", "requestsPerSecond", "synchronous", {
    atLeast: accepted,
  });
  judgeRatio("Records stored a second", "itemsPerSecond", "plain-queue", { atLeast: 4 });
  judgeRatio("p99", "p99Ms", "synchronous", { atMost: 1 });
}
