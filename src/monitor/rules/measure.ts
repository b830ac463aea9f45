import type { AlertThresholds } from "../../define/alert-options.ts";
import type { Alert } from "../../formats/monitor.ts";

/** An alert fires when `value` reaches `threshold`. */
export interface Level {
  /** Null if it could not be measured. The alert then stays as it is. */
  value: number | null;
  threshold: number;
  summary: string;
}

export type Measure = Level & Pick<Alert, "rule" | "subject" | "database">;

export type Rules<Facts> = {
  [Rule in Alert["rule"]]?: (facts: Facts, limits: AlertThresholds) => Level;
};
