export const CONTENDERS = ["sluice", "synchronous", "plain-queue"];

export const HEADLINE_ROUND_TRIP_MS = 30;

export const SCRATCH_FOLDER = ".wrangler/bench";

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
  hasBucket: boolean;
  /** The commit that the `pairs` scenario compares with. */
  against?: string;
  /** The folder whose Sluice is run, if not this one. */
  checkout?: string;
}

/** What a Worker under the model needs to know of the settings. */
export const variablesOf = ({ roundTripMs, processing, hasBucket }: Settings) => ({
  ROUND_TRIP_MS: roundTripMs,
  PROCESSING: processing,
  HAS_BUCKET: hasBucket,
});

/** A workload's count at the chosen size. It is even, since a purchase takes two events. */
export const sized = (count: number, { size }: Settings) => 2 * Math.ceil((count * size) / 2);

/** For `compare`: a measurement for each chosen contender among `names`. */
export function eachContender(settings: Settings, measure, names = CONTENDERS) {
  const chosen = names.filter((name) => settings.contenders.includes(name));
  return Object.fromEntries(chosen.map((name) => [name, () => measure(name)]));
}
