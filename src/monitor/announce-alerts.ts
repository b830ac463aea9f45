import { isoTime } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { NewDelivery } from "../engine/sql/owed-calls.ts";
import type { Alert } from "../formats/monitor.ts";
import { findEndpoint } from "../outbox/call.ts";
import type { Review } from "./rules/alert-state.ts";

/**
 * The deliveries that a review calls for, and the alerts to store with them. Nothing is owed to a
 * destination that has no URL yet, so no backlog grows; what still fires goes out once it has one.
 */
export async function announceAlerts(
  context: Context,
  { fired, stillFiring, recovered }: Review,
  now: number,
): Promise<{ alerts: Alert[]; deliveries: NewDelivery[] }> {
  const firing = [...stillFiring, ...fired];
  const { destination } = context.config.alerts;
  if (destination === null || !(await findEndpoint(context, destination)).ok) {
    return { alerts: firing, deliveries: [] };
  }
  // An alert about the alerts destination is not sent: it would queue behind the backlog it reports.
  const isToSend = ({ sent, subject }: Alert): boolean =>
    !sent && !(subject?.kind === "destination" && subject.name === destination);
  const bodies = [
    ...firing.filter(isToSend).map((alert) => bodyOf("firing", alert, now)),
    ...recovered.filter(({ sent }) => sent).map((alert) => bodyOf("recovered", alert, now)),
  ];
  return {
    alerts: firing.map((alert) => (isToSend(alert) ? { ...alert, sent: true } : alert)),
    deliveries: bodies.map((body) => {
      return { key: `alert_${context.newId()}`, destination, name: null, body, origin: null };
    }),
  };
}

/** Slack shows `text`. The rest is for programs, which need `at` as calls are unordered. */
function bodyOf(state: "firing" | "recovered", alert: Alert, now: number): string {
  const { rule, subject, summary, firedAt } = alert;
  return JSON.stringify({
    text: `[Sluice] ${state.toUpperCase()}: ${rule}. ${summary}`,
    alert: { state, rule, subject, summary, firedAt: isoTime(firedAt), at: isoTime(now) },
  });
}
