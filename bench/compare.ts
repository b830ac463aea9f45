import { median } from "./load.ts";

/**
 * Runs each contender once a round, in turn, so that a slow minute on the machine is shared. Prints
 * each figure as "median (lowest–highest)", and returns the medians by contender.
 */
export async function compare(rounds: number, contenders: Record<string, () => Promise<object>>) {
  if (Object.keys(contenders).length === 0) return {};
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) results[name].push(await measure());
  }
  const summarise = (summary) =>
    mapValues(results, (runs) =>
      mapValues(runs[0], (_first, figure) => summary(runs.map((run) => run[figure]))),
    );
  const spread = (values) =>
    rounds > 1 ? ` (${show(Math.min(...values))}–${show(Math.max(...values))})` : "";
  console.table(summarise((values) => show(median(values)) + spread(values)));
  return summarise(median);
}

/** Prints a figure beside its target, if any. A miss is reported, and is no failure of the run. */
export function judge(name: string, figure: number, { atLeast = 0, atMost = Infinity }) {
  if (atLeast === 0 && atMost === Infinity) return console.log(`${name}: ${show(figure)}`);
  const target = atLeast > 0 ? `≥ ${atLeast}` : `≤ ${atMost}`;
  const verdict = figure >= atLeast && figure <= atMost ? "met" : "MISSED";
  console.log(`${name}: ${show(figure)} (target ${target}, ${verdict})`);
}

const show = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
