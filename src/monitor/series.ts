import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS, SECOND_MS, startOf } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { Outcome } from "../formats/outcomes.ts";
import { addUp, growth, itemsIn, type Totals } from "../formats/totals.ts";
import { everyDatabase, inEach } from "../tenants/databases.ts";
import { readGauges } from "./read-gauges.ts";
import { selectWaitingItems } from "./sql/gauges.ts";
import { readTotalsAt, selectPeakLags } from "./sql/samples.ts";

const SPANS = {
  hour: { spanMs: HOUR_MS, stepMs: MINUTE_MS },
  day: { spanMs: DAY_MS, stepMs: 30 * MINUTE_MS },
};

interface Point {
  /** The start of the step. */
  at: string;
  /** Those that first ended in the step, and those that arrived in it and still wait. */
  items: Record<Outcome, number>;
  /** The highest lag of any source, and of any destination. */
  lagSeconds: number;
  deliveryLagSeconds: number;
}

export interface Series {
  stepSeconds: number;
  /** Oldest first. The last step is still running. */
  points: Point[];
}

export interface SeriesQuery {
  span: keyof typeof SPANS;
  /** Leaves out the other sources, and all destinations. */
  source?: string;
}

/** Items by outcome, and lag, in even steps up to this moment. */
export async function series(context: Context, query: SeriesQuery): Promise<Series> {
  const now = context.now();
  const { answered } = await inEach(everyDatabase(context), (own) => readPoints(own, query, now));
  const [first = [], ...others] = answered.map(({ value }) => value);
  const points = first.map((point, step) => {
    const all = [point, ...others.flatMap((list) => list[step] ?? [])];
    return {
      at: point.at,
      items: addUp(all.map(({ items }) => items)),
      lagSeconds: Math.max(...all.map((one) => one.lagSeconds)),
      deliveryLagSeconds: Math.max(...all.map((one) => one.deliveryLagSeconds)),
    };
  });
  return { stepSeconds: SPANS[query.span].stepMs / SECOND_MS, points };
}

async function readPoints(
  context: Context,
  { span, source }: SeriesQuery,
  now: number,
): Promise<Point[]> {
  const { spanMs, stepMs } = SPANS[span];
  const { sources, destinations } = await readGauges(context, now);
  const charted = sources.filter(({ name }) => source === undefined || name === source);
  const subjects = source === undefined ? [...sources, ...destinations] : charted;
  const from = startOf(stepMs, now) + stepMs - spanMs;
  const starts = Array.from({ length: spanMs / stepMs }, (_, step) => from + step * stepMs);
  const totalsAt = await readTotalsAt(context.db, charted, starts);
  const [sampledLags, waiting] = await context.db.batch([
    selectPeakLags(subjects, from, stepMs),
    selectWaitingItems(
      charted.map(({ name }) => name),
      from,
      stepMs,
    ),
  ]);

  const itemsAt = (time: number): Totals => {
    if (time > now) return addUp(charted.map(({ totals }) => totals));
    // The cron may not have sampled this minute yet.
    if (time === startOf(MINUTE_MS, now)) return addUp(charted.map((one) => one.minuteStartTotals));
    return addUp(charted.map((subject) => totalsAt(subject, time)));
  };
  const liveLags = subjects.map(({ kind, lagMs }) => ({ kind, lagMs, step: starts.length - 1 }));
  const lags = [...sampledLags, ...liveLags];
  const peakSeconds = (kind: string, step: number): number => {
    const inStep = lags.filter((lag) => lag.kind === kind && lag.step === step);
    return Math.max(0, ...inStep.map(({ lagMs }) => lagMs)) / SECOND_MS;
  };
  return starts.map((start, step) => ({
    at: isoTime(start),
    items: itemsIn(
      growth(itemsAt(start), itemsAt(start + stepMs)),
      waiting.find((found) => found.step === step)?.items,
    ),
    lagSeconds: peakSeconds("source", step),
    deliveryLagSeconds: peakSeconds("destination", step),
  }));
}
