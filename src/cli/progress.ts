import { Presets, SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, total?: number): void;
}

/** Shows a bar on stderr while `work` runs, if that is a terminal. */
export async function withProgress<Value>(
  label: string,
  total: number,
  work: (progress: Progress) => Promise<Value>,
): Promise<Value> {
  const bar = new SingleBar(
    {
      format: `${label} {bar} {percentage}%  {value} of {total}  {eta_formatted} left`,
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
    return await work({
      update(done, newTotal) {
        if (newTotal !== undefined) bar.setTotal(newTotal);
        bar.update(done);
      },
    });
  } finally {
    bar.stop();
  }
}
