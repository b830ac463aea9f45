import type { FC, PropsWithChildren } from "hono/jsx";
import { SECOND_MS } from "../../base/time.ts";
import { OUTCOMES } from "../../formats/outcomes.ts";
import { sum } from "../../formats/totals.ts";
import type { Series, SeriesQuery } from "../../monitor/series.ts";
import type { PageContext } from "../context.ts";
import { formatDuration, formatNumber } from "../format.ts";
import { Card } from "./blocks.tsx";
import { Outcomes } from "./values.tsx";

type Span = SeriesQuery["span"];
type Point = Series["points"][number];

const LAGS = [
  { name: "requests", ink: "source-lag", of: (point: Point) => point.lagSeconds },
  { name: "deliveries", ink: "delivery-lag", of: (point: Point) => point.deliveryLagSeconds },
];

/** Steps between two labels of the time axis. Closer ones would collide on a phone. */
const STEPS_PER_LABEL = 12;

export function spanOf(c: PageContext): Span {
  return c.req.query("span") === "day" ? "day" : "hour";
}

export const SpanTabs: FC<{ span: Span }> = ({ span }) => (
  <nav class="tabs" aria-label="Period of the charts">
    {["hour", "day"].map((choice) => (
      <a href={`?span=${choice}`} aria-current={choice === span ? "true" : undefined}>
        Last {choice}
      </a>
    ))}
  </nav>
);

export const Charts: FC<{ series: Series; withDeliveries?: boolean }> = (charts) => (
  <div class="pair">
    <ItemsChart series={charts.series} />
    <LagChart series={charts.series} lags={charts.withDeliveries ? LAGS : LAGS.slice(0, 1)} />
  </div>
);

const ItemsChart: FC<{ series: Series }> = ({ series: { points, stepSeconds } }) => {
  const top = roundUp(Math.max(...points.map(({ items }) => sum(items))));
  const totals = Object.fromEntries(
    OUTCOMES.map((outcome) => [outcome, points.reduce((n, { items }) => n + items[outcome], 0)]),
  );
  const describe = ({ items }: Point): string[] =>
    OUTCOMES.filter((outcome) => items[outcome]).map((o) => `${formatNumber(items[o])} ${o}`);
  return (
    <Card
      title="Items by outcome"
      aside={<small>each once, as it first ended · per {stepSeconds / 60} min</small>}
    >
      <figure class="chart">
        <Plot name="Items" points={points} top={top} formatLevel={compact} describe={describe}>
          {points.map((point, step) => (
            <Bar items={point.items} step={step} steps={points.length} top={top} />
          ))}
        </Plot>
        <figcaption>
          {sum(totals) > 0 ? <Outcomes counts={totals} /> : <p class="legend">No items.</p>}
        </figcaption>
      </figure>
    </Card>
  );
};

const Bar: FC<{ items: Point["items"]; step: number; steps: number; top: number }> = (bar) => {
  const outcomes = OUTCOMES.filter((outcome) => bar.items[outcome] > 0);
  const heights = outcomes.map((outcome) => bar.items[outcome] / bar.top);
  return (
    <>
      {outcomes.map((outcome, layer) => (
        <rect
          class={outcome}
          x={percent((bar.step + 0.12) / bar.steps)}
          y={percent(heights.slice(0, layer + 1).reduce((y, height) => y - height, 1))}
          width={percent(0.76 / bar.steps)}
          height={percent(heights[layer] ?? 0)}
        />
      ))}
    </>
  );
};

const LagChart: FC<{ series: Series; lags: typeof LAGS }> = ({ series: { points }, lags }) => {
  const peak = Math.max(...lags.flatMap(({ of }) => points.map(of)));
  const unitSeconds = [86_400, 3600, 60].find((unit) => peak > 2 * unit) ?? 1;
  const top = roundUp(peak / unitSeconds) * unitSeconds;
  const describe = (point: Point): string[] =>
    lags.map(({ name, of }) => `${name}: ${seconds(of(point))}`);
  return (
    <Card title="Lag" aside={<small>age of the oldest unfinished work</small>}>
      <figure class="chart">
        <Plot name="Lag" points={points} top={top} formatLevel={seconds} describe={describe}>
          <svg viewBox={`0 0 ${points.length} 1`} preserveAspectRatio="none" aria-hidden="true">
            {lags.toReversed().map(({ ink, of }) => (
              <polyline
                class={ink}
                points={points
                  .map((p, x) => `${x + 0.5},${(1 - of(p) / top).toFixed(3)}`)
                  .join(" ")}
              />
            ))}
          </svg>
        </Plot>
        <figcaption>
          <ul class="legend">
            {lags.map(({ name, ink, of }) => (
              <li class={ink}>
                {name}, peak <strong>{seconds(Math.max(...points.map(of)))}</strong>
              </li>
            ))}
          </ul>
        </figcaption>
      </figure>
    </Card>
  );
};

interface PlotProps {
  name: string;
  points: readonly Point[];
  top: number;
  formatLevel(level: number): string;
  /** The lines of a step's tooltip. */
  describe(point: Point): string[];
}

/** Laid out in percentages, so that it fills any width and its labels keep their size. */
const Plot: FC<PropsWithChildren<PlotProps>> = ({ points, ...plot }) => (
  <svg class="plot" role="img" aria-label={`${plot.name} over time. The caption has the figures.`}>
    {[0, 0.5, 1].map((level) => (
      <>
        <line x2="100%" y1={percent(1 - level)} y2={percent(1 - level)} />
        <text x="-8" y={percent(1 - level)} dy="4" text-anchor="end">
          {plot.formatLevel(plot.top * level)}
        </text>
      </>
    ))}
    {plot.children}
    {points.map((point, step) => (
      <>
        {step % STEPS_PER_LABEL === STEPS_PER_LABEL / 2 && (
          <text x={percent((step + 0.5) / points.length)} y="100%" dy="17" text-anchor="middle">
            {clock(point)}
          </text>
        )}
        <rect
          class="step"
          x={percent(step / points.length)}
          width={percent(1 / points.length)}
          height="100%"
        >
          <title>{[`${clock(point)} UTC`, ...plot.describe(point)].join("\n")}</title>
        </rect>
      </>
    ))}
  </svg>
);

/** The next round number whose half is whole too. */
function roundUp(value: number): number {
  if (value <= 4) return 4;
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return ([2, 4, 6, 8].find((digit) => digit * magnitude >= value) ?? 10) * magnitude;
}

function percent(share: number): string {
  return `${(share * 100).toFixed(2)}%`;
}

function compact(count: number): string {
  return count.toLocaleString("en-US", { notation: "compact" });
}

function seconds(count: number): string {
  return formatDuration(count * SECOND_MS);
}

function clock({ at }: Point): string {
  return at.slice(11, 16);
}
