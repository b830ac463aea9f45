import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { everyDatabase, inEach } from "../tenants/databases.ts";
import { SWEEP_STOPPED_AFTER_MS } from "./health.ts";
import type { Survey } from "./rules/deployment-alerts.ts";
import { latest } from "./rules/gauges.ts";
import { selectLastRequests } from "./sql/gauges.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";

const PATIENCE_MS = 10 * SECOND_MS;

/**
 * A database that is down or full cannot record an alert. So the first watches all the others, and the
 * second watches the first. The first also judges silence, since a source's tenants may be anywhere.
 */
export async function surveyOthers(context: Context, own: Monitor): Promise<Survey> {
  const { db, config } = context;
  const [first, ...others] = everyDatabase(context);
  const watched = [others, first ? [first] : []][db.number] ?? [];
  const names = [...config.sources].flatMap(([name, one]) => (one.silentAfterMinutes ? name : []));
  const { answered, failed } = await inEach(
    watched,
    (other) => {
      const read = () =>
        other.db.batch([selectMonitor(), selectFirstRequest(), selectLastRequests(names)]);
      // A second try, so that one stray error fires no alert.
      return read().catch(read);
    },
    PATIENCE_MS,
  );
  const lastRequests = new Map<string, number | null>();
  const databases = answered.map(({ context: other, value: [[row], [oldest], lasts] }) => {
    const { sweptAt, checkpoints } = toMonitor(row);
    for (const { name, lastRequestAt } of lasts) {
      // A checkpoint outlives the request that it saw.
      const seen = checkpoints.find((one) => one.kind === "source" && one.name === name);
      const times = [lastRequestAt, seen?.lastActivityAt ?? null, lastRequests.get(name) ?? null];
      lastRequests.set(name, latest(...times));
    }
    // Against this one's own sweep, since a cron that has missed some ticks missed them for all.
    const behindMs = (own.sweptAt ?? 0) - (sweptAt ?? oldest?.receivedAt ?? Infinity);
    const fault = "answers, but its sweep keeps failing. It may be full, or lack a migration.";
    return { name: other.db.name, fault: behindMs >= SWEEP_STOPPED_AFTER_MS ? fault : null };
  });
  const away = failed.map(({ context: { db: other } }) => ({
    name: other.name,
    fault: other.refusal
      ? `is not used. ${other.refusal}`
      : "fails or does not answer. The others work on.",
  }));
  return {
    databases: [...databases, ...away],
    lastRequests: db.number === 0 && failed.length === 0 ? lastRequests : undefined,
  };
}
