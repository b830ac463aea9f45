export const CONTENDERS = ["sluice", "synchronous", "plain-queue"];

export const HEADLINE_ROUND_TRIP_MS = 30;

/** What the command line chose for one run of a scenario. */
export interface Settings {
  rounds: number;
  roundTripMs: number;
  contenders: string[];
  /** Leave out the variants that only the manual needs. */
  quick: boolean;
  /** The share of each workload to run. Figures count only at 1. */
  size: number;
  /** Sluice's option of that name. */
  processing: object;
}

/** A workload's count at the chosen size. It is even, since a purchase takes two events. */
export const sized = (count: number, { size }: Settings) => 2 * Math.ceil((count * size) / 2);

/** For `compare`: a measurement for each chosen contender among `names`. */
export function eachContender(settings: Settings, measure, names = CONTENDERS) {
  const chosen = names.filter((name) => settings.contenders.includes(name));
  return Object.fromEntries(chosen.map((name) => [name, () => measure(name)]));
}
