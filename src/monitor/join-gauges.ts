import type { Config } from "../define/config.ts";
import { isSpread } from "../define/source.ts";
import { addUp } from "../formats/totals.ts";
import type { DestinationGauges, SourceGauges } from "./read-gauges.ts";
import {
  type Counters,
  type ErasureGauges,
  earliest,
  latest,
  type SpoolGauges,
  type SpoolReading,
  type WithLag,
} from "./rules/gauges.ts";

// Several databases' figures as those of one deployment. With one database, each is its own.

interface Part {
  name: string;
  sources: WithLag<SourceGauges>[];
  destinations: WithLag<DestinationGauges>[];
}

type KeysOf<Row, Value> = { [Key in keyof Row]-?: Row[Key] extends Value ? Key : never }[keyof Row];

/** The members that are joined in each way. Any other is the first database's. */
interface Recipe<Row> {
  sums: KeysOf<Row, number>[];
  earliest: KeysOf<Row, number | null | undefined>[];
  latest: KeysOf<Row, number | null | undefined>[];
}

const SOURCE: Recipe<SourceGauges> = {
  sums: [
    "backlog",
    "deadLetters",
    "queued",
    "processing",
    "retrying",
    "waiting",
    "waitingItems",
    "deadRequests",
    "rejectedItems",
    "heldSnapshots",
  ],
  earliest: ["nextRetryAt", "oldestWaitingAt"],
  latest: ["lastActivityAt"],
};

const DESTINATION: Recipe<DestinationGauges> = {
  sums: ["backlog", "deadLetters", "blocked"],
  earliest: ["nextRetryAt"],
  latest: ["lastActivityAt", "lastDeliveredAt"],
};

export function joinSources({ sources }: Config, parts: readonly Part[]): WithLag<SourceGauges>[] {
  const all = parts.flatMap(({ name, sources }) =>
    sources.map((one) => ({ ...one, database: name })),
  );
  return byName(all).map((own) => {
    const joined = joinSubject<SourceGauges>(own, SOURCE);
    const source = sources.get(joined.name);
    return {
      ...joined,
      // A source without tenants is paused only where it lives.
      unpausedIn: source && isSpread(source) ? joined.unpausedIn : [],
      pausedTenants: own.flatMap(({ pausedTenants = [] }) => pausedTenants).sort(),
    };
  });
}

export function joinDestinations(parts: readonly Part[]): WithLag<DestinationGauges>[] {
  const all = parts.flatMap(({ name, destinations }) =>
    destinations.map((one) => ({ ...one, database: name })),
  );
  return byName(all).map((own) => joinSubject<DestinationGauges>(own, DESTINATION));
}

function byName<One extends { name: string }>(all: readonly One[]): One[][] {
  const groups = Map.groupBy(all, ({ name }) => name);
  return [...groups.keys()].sort().map((name) => groups.get(name) ?? []);
}

function joinSubject<Own extends SourceGauges | DestinationGauges>(
  parts: readonly (WithLag<Own> & { database: string })[],
  recipe: Recipe<Own>,
): WithLag<Own> {
  const joined = (keys: (keyof Own)[], join: (...values: number[]) => number | null): object =>
    Object.fromEntries(keys.map((key) => [key, join(...parts.map((part) => part[key] as number))]));
  const isPaused = ({ held }: Own): boolean => held?.code === "paused";
  const own = {
    ...joined(recipe.sums, (...values) => values.reduce((total, value) => total + value)),
    ...joined(recipe.earliest, earliest),
    ...joined(recipe.latest, latest),
    ...joinCounters(parts),
    held: (parts.find(isPaused) ?? parts.find(({ held }) => held))?.held ?? null,
    unpausedIn: parts.filter((part) => !isPaused(part)).map(({ database }) => database),
    lagMs: Math.max(...parts.map(({ lagMs }) => lagMs)),
    stalledMs: Math.max(...parts.map(({ stalledMs }) => stalledMs)),
  };
  return Object.assign({}, parts[0], own);
}

export function joinCounters(parts: readonly Counters[]): Counters {
  const refusals = parts.flatMap(({ lastRefusal }) => lastRefusal ?? []);
  return {
    totals: addUp(parts.map(({ totals }) => totals)),
    minuteStartTotals: addUp(parts.map(({ minuteStartTotals }) => minuteStartTotals)),
    lastRefusal: refusals.sort((a, b) => b.at - a.at)[0] ?? null,
  };
}

/** One erasure may have a part in each database, so the counts are the highest of any. */
export function joinErasures(parts: readonly ErasureGauges[]): ErasureGauges {
  const most = (key: "running" | "retrying" | "failed"): number =>
    Math.max(...parts.map((part) => part[key]));
  const oldestRunningAt = earliest(...parts.map((part) => part.oldestRunningAt));
  const oldest = parts.find((part) => part.oldestRunningAt === oldestRunningAt);
  return {
    running: most("running"),
    retrying: most("retrying"),
    failed: most("failed"),
    oldestRunningAt,
    oldestRunningId: oldest?.oldestRunningId ?? null,
    lastFailedId: parts.find((part) => part.lastFailedId)?.lastFailedId ?? null,
  };
}

export function joinSpools(spools: readonly SpoolReading[]): SpoolGauges | null {
  const listed = spools.flatMap((spool) => spool ?? []);
  if (listed.length < spools.length) return null;
  return {
    ...addUp(listed.map(({ requests, bytes }) => ({ requests, bytes }))),
    oldestAt: earliest(...listed.map(({ oldestAt }) => oldestAt)),
    isCut: listed.some(({ isCut }) => isCut),
  };
}
