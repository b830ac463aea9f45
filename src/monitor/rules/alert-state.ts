import type { Alert } from "../../formats/monitor.ts";
import type { Measure } from "./measure.ts";
import { titleOf } from "./wording.ts";

/** An alert recovers below this part of its threshold, so that a value near it cannot flap. */
const RECOVERY_SHARE = 0.8;

/** How the alerts changed in one tick. The summary of each that was measured is up to date. */
export interface Review {
  fired: Alert[];
  stillFiring: Alert[];
  recovered: Alert[];
}

/** Identifies an alert from one tick to the next. */
function labelOf({
  rule,
  subject,
  database,
}: Pick<Alert, "rule" | "subject" | "database">): string {
  return JSON.stringify([rule, subject?.kind, subject?.name, database]);
}

export function reviewAlerts(
  firing: readonly Alert[],
  measures: readonly Measure[],
  now: number,
): Review {
  const unmeasured = new Map(firing.map((alert) => [labelOf(alert), alert]));
  const review: Review = { fired: [], stillFiring: [], recovered: [] };
  for (const { value, threshold, ...measure } of measures) {
    const earlier = unmeasured.get(labelOf(measure));
    unmeasured.delete(labelOf(measure));
    if (value === null) {
      if (earlier) review.stillFiring.push(earlier);
    } else if (earlier) {
      const state = value < threshold * RECOVERY_SHARE ? "recovered" : "stillFiring";
      review[state].push({ ...earlier, ...measure });
    } else if (value >= threshold) {
      review.fired.push({ ...measure, firedAt: now, sent: false });
    }
  }
  for (const alert of unmeasured.values()) {
    const title = alert.subject ? titleOf(alert.subject) : (alert.database ?? "The rule");
    review.recovered.push({ ...alert, summary: `${title} is no longer in the configuration.` });
  }
  return review;
}
