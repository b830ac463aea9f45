import type { z } from "zod";
import { demand } from "../base/errors.ts";
import { HOUR_MS } from "../base/time.ts";
import type { Actions } from "./actions.ts";
import type { Auth } from "./auth.ts";
import { checkSchemaVersion, type SchemaVersionOptions } from "./schema-version.ts";
import type { EventOptions, Field, ItemContext, Selector } from "./selector.ts";
import {
  needsTenant,
  resolveSnapshot,
  type SnapshotOptions,
  type SnapshotSettings,
} from "./snapshot-options.ts";
import { TABLE, type Target } from "./target.ts";
import type { TargetTable } from "./target-table.ts";

export interface CsvOptions {
  /** The header of each field whose column has another name: `{ deviceId: "Sensor" }`. */
  columns?: Readonly<Record<string, string>>;
  /** Numbers are written as `21,5`. */
  decimalComma?: boolean;
}

export interface SourceOptions<Schema extends z.ZodType> {
  auth: Auth;
  schema: Schema;
  /** Pure and synchronous: it runs again on retry, replay and preview. */
  handle(item: z.output<Schema>, context: ItemContext): Actions;
  /** The targets that `handle` writes. Default: any that the program has made. */
  targets?: readonly Pick<Target<never, never, never>, "insert">[];
  /** The dotted path of the list inside an envelope, such as `records` or `entry.*.changes.*`. */
  items?: string;
  csv?: CsvOptions;
  /** The origins whose pages may post from a browser, or `"*"` for any. */
  cors?: "*" | readonly string[];
  /** The URL that the sender calls, where a proxy changes it and the sender signs it. */
  publicUrl?: string;
  /** Makes each item an event, which takes effect once however often it comes. */
  event?: EventOptions;
  /** Reads bodies as CloudEvents 1.0. Each item is then an event in its structured form. */
  cloudEvents?: boolean;
  schemaVersion?: SchemaVersionOptions;
  /** Whose data an item is, so that it can be erased. It is read from the raw item. */
  subject?: Selector;
  /** Each request is the whole content of a scope, so the rows that it lacks are deleted. */
  snapshot?: SnapshotOptions;
  /** Headers to keep for the handler, besides those that `auth` and selectors name. */
  headers?: readonly string[];
  /** For senders that take only 200 for success. Default 202, or as `auth` says. */
  successStatus?: 200 | 202;
  /** How long an item waits for its row before it becomes a dead letter. Default 24. */
  waitHours?: number;
  /** Alert when no request has come for this long. */
  silentAfterMinutes?: number;
}

export interface Source
  extends Omit<SourceOptions<z.ZodType>, "waitHours" | "targets" | "snapshot"> {
  kind: "source";
  /** It was made with `replySource`, and has no URL. */
  takesReplies?: true;
  snapshot?: SnapshotSettings;
  /** Those of its `targets`, if it lists them. */
  tables: readonly TargetTable[] | undefined;
  headers: readonly string[];
  successStatus: 200 | 202;
  waitMs: number;
}

const CLOUD_EVENT: EventOptions = {
  id: "id",
  scope: "source",
  type: "type",
  entity: "subject",
  // A sender that retries starts a new trace.
  volatile: ["traceparent", "tracestate"],
};

const CREDENTIAL_HEADER = /authorization|cookie|signature|hmac|secret|password|token|api-?key/;

/**
 * Describes one kind of sender.
 *
 * @example
 * source({
 *   auth: bearer("INGEST_TOKEN"),
 *   schema: z.object({ deviceId: id(), at: instant(), value: z.number() }),
 *   handle: (reading) => [readingRows.upsert(reading)],
 * });
 */
export function source<Schema extends z.ZodType>(options: SourceOptions<Schema>): Source {
  const {
    waitHours = 24,
    successStatus = options.auth?.successStatus ?? 202,
    targets,
    ...rest
  } = options;
  demand(
    options.auth?.verify,
    'A source needs `auth`, such as bearer("TOKEN"), or else open(). For replies, use replySource().',
  );
  demand(options.schema?.safeParse, "A source needs `schema`: a zod schema of one item.");
  demand(typeof options.handle === "function", "A source needs `handle`: item in, actions out.");
  demand(waitHours > 0, "`waitHours` must be above 0.");
  demand((options.silentAfterMinutes ?? 1) > 0, "`silentAfterMinutes` must be above 0.");
  demand([200, 202].includes(successStatus), "`successStatus` must be 200 or 202.");
  demand(!(options.cloudEvents && options.items), "CloudEvents have no envelope: drop `items`.");
  checkSchemaVersion(options.schemaVersion);
  demand(options.items !== "*", "A bare array needs no `items`: drop it.");
  checkUrls(options);
  const event = eventOf(options);
  const snapshot =
    options.snapshot && resolveSnapshot(tableOf(options.snapshot.of), options.snapshot);
  demand(
    !(snapshot && event),
    "A snapshot cannot have `event`: a duplicate's row would count as missing.",
  );
  if (snapshot && options.auth.tenantOf) demand(snapshot.table.tenant, needsTenant(snapshot.table));
  const fields = fieldsOf({ ...options, event }, snapshot);
  demand(
    options.items || !fields.some((field) => "envelope" in field),
    "A selector reads the envelope, and this source has none. Set `items` to the path of its list.",
  );
  const headers = keptHeaders(options, fields);
  const tables = targets?.map(tableOf);
  return {
    ...rest,
    kind: "source",
    tables,
    event,
    snapshot,
    headers,
    successStatus,
    waitMs: waitHours * HOUR_MS,
  };
}

function checkUrls({ cors = [], publicUrl }: SourceOptions<z.ZodType>): void {
  demand(
    cors === "*" || (Array.isArray(cors) && cors.every((it) => URL.parse(it)?.origin === it)),
    '`cors` must be "*", or a list of origins such as "https://example.com", with no final slash.',
  );
  demand(
    publicUrl === undefined || (/^https?:\/\/[^?#]+$/.test(publicUrl) && URL.canParse(publicUrl)),
    "`publicUrl` must be the whole URL that the sender calls, without its query.",
  );
}

function tableOf(target: object): TargetTable {
  demand(
    target && TABLE in target,
    "Each of `targets`, and `snapshot.of`, must be made with target().",
  );
  return (target as { [TABLE]: TargetTable })[TABLE];
}

function eventOf(options: SourceOptions<z.ZodType>): EventOptions | undefined {
  const preset = options.cloudEvents ? CLOUD_EVENT : options.auth.event;
  if (!preset && !options.event) return undefined;
  const volatile = [...(preset?.volatile ?? []), ...(options.event?.volatile ?? [])];
  const event = { ...preset, ...options.event, volatile };
  demand(event.id, "`event` needs `id`: where to find the sender's id for each event.");
  demand(!event.types || event.type, "`event.types` needs `event.type`: where to find the type.");
  return event;
}

/** The headers and envelope fields that selectors name. */
function fieldsOf(
  options: SourceOptions<z.ZodType>,
  snapshot?: SnapshotSettings,
): Exclude<Field, string>[] {
  const { id, scope, type, entity } = options.event ?? {};
  const ofSnapshot = snapshot ? [...Object.values(snapshot.scope), ...snapshot.version] : [];
  const selectors = [
    id,
    scope,
    type,
    entity,
    options.schemaVersion?.from,
    options.subject,
    ...ofSnapshot,
  ];
  return selectors.filter((selector) => typeof selector === "object");
}

function keptHeaders(
  { auth, headers = [] }: SourceOptions<z.ZodType>,
  fields: readonly Exclude<Field, string>[],
): string[] {
  const selected = fields.flatMap((field) => ("header" in field ? field.header : []));
  const names = [...(auth.headers ?? []), ...selected, ...headers].map((name) =>
    name.toLowerCase(),
  );
  for (const name of names) {
    demand(/^[\w-]+$/.test(name), `"${name}" is not a header name.`);
    demand(
      !CREDENTIAL_HEADER.test(name) && !holdsToken(name, auth),
      `Sluice stores no credentials: drop the header "${name}".`,
    );
  }
  return [...new Set(names)];
}

function holdsToken(header: string, { tokenPlace }: Auth): boolean {
  if (tokenPlace?.in === "header") return header === tokenPlace.name.toLowerCase();
  // Proxies and browsers copy the URL into headers such as these.
  return tokenPlace?.in === "query" && /ur[il]$|referer|original-path|query/.test(header);
}

/** Its requests live with their tenant or their call, so they may be in any database. */
export function isSpread({ auth, takesReplies }: Source): boolean {
  return Boolean(auth.tenantOf || takesReplies);
}
