import { type Measure, titleOf } from "./alert-rules.ts";

/** An alert recovers below this part of its threshold, so that a value on the line cannot flap. */
const RECOVERY_SHARE = 0.8;

export interface Alert extends Pick<Measure, "rule" | "subject" | "summary"> {
  firedAt: number;
  /** A delivery was made for its firing, so one is owed for its recovery. */
  sent: boolean;
}

/** What a tick makes of the alerts. Every summary is that of this tick. */
export interface Review {
  fired: Alert[];
  stillFiring: Alert[];
  recovered: Alert[];
}

/** Names an alert among those that may fire together. */
function labelOf({ rule, subject }: Pick<Alert, "rule" | "subject">): string {
  return subject ? `${rule} on ${subject.kind} ${subject.name}` : rule;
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
    if (earlier) {
      const state = value < threshold * RECOVERY_SHARE ? "recovered" : "stillFiring";
      review[state].push({ ...earlier, ...measure });
    } else if (value >= threshold) {
      review.fired.push({ ...measure, firedAt: now, sent: false });
    }
  }
  for (const alert of unmeasured.values()) {
    const title = alert.subject ? titleOf(alert.subject) : "The rule";
    review.recovered.push({ ...alert, summary: `${title} is no longer in the configuration.` });
  }
  return review;
}
