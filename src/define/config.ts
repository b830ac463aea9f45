import { ConfigError } from "../base/errors.ts";
import { type AlertOptions, type AlertSettings, resolveAlerts } from "./alert-options.ts";
import {
  type DatabaseOptions,
  type DatabaseSettings,
  resolveDatabases,
} from "./database-options.ts";
import type { Destination } from "./destination.ts";
import { type Retention, type RetentionOptions, resolveRetention } from "./retention-options.ts";
import type { Source } from "./source.ts";
import { everyTarget } from "./target.ts";
import type { TargetTable } from "./target-table.ts";

export interface WorkerOptions {
  /** By the name in their URL. The ledger is kept under it, so never rename one. */
  sources: Record<string, Source>;
  /** By name. Delivery keys derive from it, so never rename one. */
  destinations?: Record<string, Destination>;
  /** A prefix for every route, such as `/sluice`. */
  basePath?: string;
  /** Binding names in wrangler.toml, if not `DB`, `INGEST_QUEUE`, `DELIVERY_QUEUE` and `PAYLOADS`. */
  bindings?: Partial<Config["bindings"]>;
  /** Several databases, and who lives in which. Default: one. */
  databases?: DatabaseOptions;
  /** Smaller chunks and longer pauses leave more of the database to other programs. */
  processing?: Partial<Config["processing"]>;
  retention?: RetentionOptions;
  alerts?: AlertOptions;
}

export interface Config {
  sources: ReadonlyMap<string, Source>;
  destinations: ReadonlyMap<string, Destination>;
  /** The name of the source of each destination's replies, by the destination's name. */
  replySources: ReadonlyMap<string, string>;
  /** The targets of all its sources. */
  targets: readonly TargetTable[];
  /** Empty, or a path with no slash at its end. */
  basePath: string;
  bindings: {
    database: string;
    ingestQueue: string;
    deliveryQueue: string;
    /** Default: `PAYLOADS`, if the Worker has such a bucket. Null for none, whatever it has. */
    bucket?: string | null;
  };
  databases: DatabaseSettings;
  processing: {
    /** The most items in one transaction. Default 10,000, and fewer where D1 takes long. */
    chunkItems: number;
    /** The rest after each transaction. Default 0. */
    pauseMs: number;
    /** How long a request may be held back while a burst comes in. Default 0. */
    giveWayMs: number;
  };
  retention: Retention;
  alerts: AlertSettings;
}

/** Safe in a URL, a metric label and a shell. Lower case, so that URLs can ignore case. */
const NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

export const DEFAULT_BUCKET_BINDING = "PAYLOADS";

const MAX_CHUNK_ITEMS = 10_000;

export function resolveConfig(options: WorkerOptions): Config {
  const sources = named("source", options.sources ?? {});
  const destinations = named("destination", options.destinations ?? {});
  if (sources.size === 0) {
    throw new ConfigError("createWorker needs a source: pass { sources: { name: source(…) } }.");
  }
  if (new Set(destinations.values()).size < destinations.size) {
    throw new ConfigError(
      "One destination is listed under two names. Call destination() for each.",
    );
  }
  const { chunkItems = MAX_CHUNK_ITEMS, pauseMs = 0, giveWayMs = 0 } = options.processing ?? {};
  requireRange("processing.chunkItems", chunkItems, 1, MAX_CHUNK_ITEMS);
  requireRange("processing.pauseMs", pauseMs, 0, 5000);
  requireRange("processing.giveWayMs", giveWayMs, 0, 30_000);
  const listed = [...sources.values()].map(({ tables }) => tables);
  const bindings = {
    database: "DB",
    ingestQueue: "INGEST_QUEUE",
    deliveryQueue: "DELIVERY_QUEUE",
    ...options.bindings,
  };
  return {
    sources,
    destinations,
    replySources: replySourcesOf(sources, destinations),
    // The list itself, not a copy: a module may make a target after it has made the Worker.
    targets: listed.includes(undefined)
      ? everyTarget
      : [...new Set(listed.flatMap((own) => own ?? []))],
    basePath: resolveBasePath(options.basePath),
    bindings,
    databases: resolveDatabases(options.databases, bindings.database, sources),
    processing: { chunkItems, pauseMs, giveWayMs },
    retention: resolveRetention(options.retention),
    alerts: resolveAlerts(options.alerts, destinations),
  };
}

function replySourcesOf(
  sources: Config["sources"],
  destinations: Config["destinations"],
): Config["replySources"] {
  const names = new Map<string, string>();
  for (const [destination, { replies }] of destinations) {
    if (!replies) continue;
    const [name, another] = [...sources.keys()].filter((name) => sources.get(name) === replies);
    if (!name || another) {
      throw new ConfigError(`List the \`replies\` of "${destination}" once in \`sources\`.`);
    }
    names.set(destination, name);
  }
  return names;
}

export function hasTenants({ sources }: Pick<Config, "sources">): boolean {
  return sources.values().some(({ auth }) => auth.tenantOf);
}

export function hasSeveralDatabases({ databases }: Config): boolean {
  return databases.bindings.length > 1;
}

/** The sources that have a URL. */
export function publicSources({ sources }: Pick<Config, "sources">): Map<string, Source> {
  return new Map([...sources].filter(([, { takesReplies }]) => !takesReplies));
}

/** The destinations whose replies go to a source. */
export function destinationsReplyingTo({ replySources }: Config, source: string): string[] {
  return [...replySources.keys()].filter((name) => replySources.get(name) === source);
}

export function resolveBasePath(given = ""): string {
  const basePath = given.replace(/\/$/, "");
  if (/^(?:\/[\w~-][\w.~-]*)*$/.test(basePath)) return basePath;
  throw new ConfigError(
    'basePath must be a path such as "/sluice", of letters, digits and "-_.~".',
  );
}

function named<Entry extends { kind: string }>(
  kind: Entry["kind"],
  entries: Record<string, Entry>,
): Map<string, Entry> {
  for (const [name, entry] of Object.entries(entries)) {
    if (!NAME.test(name)) {
      throw new ConfigError(
        `The ${kind} name "${name}" must be 1 to 64 lower-case letters, digits, "-" or "_".`,
      );
    }
    if (entry?.kind !== kind) throw new ConfigError(`"${name}" must be made with ${kind}({ … }).`);
  }
  return new Map(Object.entries(entries));
}

function requireRange(option: string, value: number, least: number, most: number): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  throw new ConfigError(`${option} is ${value}. Make it a whole number from ${least} to ${most}.`);
}
