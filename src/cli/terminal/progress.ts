import { Presets, SingleBar } from "cli-progress";
import { SECOND_MS } from "../../base/time.ts";
import { duration } from "./output.ts";

interface Progress {
  update(done: number): void;
}

/** Shows a bar on stderr while `work` runs, if that is a terminal. */
export async function withProgress<Value>(
  label: string,
  total: number,
  work: (progress: Progress) => Promise<Value>,
): Promise<Value> {
  const bar = new SingleBar(
    {
      format: `${label} {bar} {percentage}%  {value} of {total}  {eta_formatted}`,
      // With no progress yet, the estimate is not a number.
      formatTime: (seconds) => (seconds > 0 ? `${duration(seconds * SECOND_MS)} left` : ""),
      formatValue: (value, _options, kind) =>
        kind === "value" || kind === "total" ? value.toLocaleString("en-US") : String(value),
      barsize: 24,
      clearOnComplete: true,
      // Otherwise it turns the terminal's wrapping off, and Ctrl-C leaves it so.
      linewrap: true,
    },
    Presets.shades_classic,
  );
  bar.start(total, 0);
  try {
    return await work(bar);
  } finally {
    bar.stop();
  }
}
