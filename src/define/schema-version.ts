import { demand } from "../base/errors.ts";
import { isRecord } from "../base/json.ts";
import { ItemError } from "../formats/outcomes.ts";
import { type ItemContext, nameOf, type Selector, select } from "./selector.ts";

type Step = (item: Record<string, unknown>) => Record<string, unknown>;

interface NumberedVersions {
  /** Where an item states its version. */
  from: Selector;
  /** The version that `schema` describes. */
  current: number;
  /** The version of an item that states none. Without this, such an item is rejected. */
  assume?: number;
  /** `lift[n]` turns a raw item of version n into one of version n + 1. */
  lift?: Readonly<Record<number, Step>>;
}

interface NamedVersions {
  /** Where an item states its version. */
  from: Selector;
  /** The accepted versions, oldest first. `schema` describes the last. */
  versions: readonly string[];
  /** The version of an item that states none. Without this, such an item is rejected. */
  assume?: string;
  /** Turns a raw item of a version into one of the next. A version with no step needs no change. */
  lift?: Readonly<Record<string, Step>>;
}

export type SchemaVersionOptions = NumberedVersions | NamedVersions;

type Version = number | string;

/** A rejection quotes this much of a version that it does not know. */
const MAX_QUOTED_CHARS = 100;

export function currentVersion(options: SchemaVersionOptions): Version {
  return "versions" in options ? (options.versions.at(-1) ?? "") : options.current;
}

/** Oldest first. */
export function acceptedVersions(options: SchemaVersionOptions): readonly Version[] {
  if ("versions" in options) return options.versions;
  const older = Object.keys(options.lift ?? {}).map(Number);
  return [...older.filter((version) => version < options.current), options.current];
}

/** The versions whose items the schema describes as they are sent, newest first. */
export function unliftedVersions(options: SchemaVersionOptions): Version[] {
  const isUnlifted = (version: Version): boolean => !stepsFrom(options, version)?.some(Boolean);
  return acceptedVersions(options).filter(isUnlifted).toReversed();
}

/** The item as the current version spells it. An unknown version is never guessed at. */
export function lift(options: SchemaVersionOptions, item: unknown, context: ItemContext): unknown {
  if (!isRecord(item)) return item;
  const stated = select(options.from, item, context) ?? options.assume;
  const steps = stepsFrom(options, stated);
  if (!steps) throw unknownVersion(options, stated);
  return steps.reduce((lifted, step) => step?.(lifted) ?? lifted, item);
}

/** The steps from a version to the current one. Undefined if it is not accepted. */
function stepsFrom(
  options: SchemaVersionOptions,
  stated: unknown,
): (Step | undefined)[] | undefined {
  if ("versions" in options) {
    const position = options.versions.indexOf(String(stated));
    if (position < 0) return undefined;
    return options.versions.slice(position, -1).map((version) => options.lift?.[version]);
  }
  const { current, lift = {} } = options;
  if (!isWholeNumber(stated)) return undefined;
  const version = Number(stated);
  if (version > current || (version < current && !lift[version])) return undefined;
  return Array.from({ length: current - version }, (_, step) => lift[version + step]);
}

function isWholeNumber(stated: unknown): boolean {
  return /^\d{1,9}$/.test(String(stated));
}

function unknownVersion(options: SchemaVersionOptions, stated: unknown): ItemError {
  const field = nameOf(options.from);
  const subject = field ? `The schema version in ${field}` : "The schema version";
  const accepted = `The accepted versions are: ${acceptedVersions(options).join(", ")}.`;
  const message = `${subject} ${faultOf(options, stated)}. ${accepted}`;
  return new ItemError("unknown_schema_version", message);
}

function faultOf(options: SchemaVersionOptions, stated: unknown): string {
  if (stated === undefined) return "is missing";
  if ("versions" in options) {
    return `is ${JSON.stringify(String(stated).slice(0, MAX_QUOTED_CHARS))}, which is unknown`;
  }
  return isWholeNumber(stated) ? `is ${Number(stated)}, which is unknown` : "is not a whole number";
}

export function checkSchemaVersion(options: SchemaVersionOptions | undefined): void {
  if (!options) return;
  if ("versions" in options) checkNamed(options);
  else checkNumbered(options);
}

function checkNumbered({ current, assume = current, lift = {} }: NumberedVersions): void {
  demand(
    Number.isInteger(current),
    "`schemaVersion.current` must be a whole number. List text versions in `versions`.",
  );
  const oldest = Math.min(assume, ...Object.keys(lift).map(Number));
  for (let version = oldest; version < current; version++) {
    demand(lift[version], `\`schemaVersion.lift\` needs a step from version ${version}.`);
  }
}

function checkNamed(options: NamedVersions): void {
  const { versions, assume, lift = {} } = options;
  demand(
    !("current" in options),
    "Drop `schemaVersion.current`: the last of `versions` is current.",
  );
  demand(
    versions.length > 0 &&
      new Set(versions).size === versions.length &&
      versions.every((version) => typeof version === "string"),
    "`schemaVersion.versions` must list one or more different texts, oldest first.",
  );
  demand(
    assume === undefined || versions.includes(assume),
    "`schemaVersion.assume` must be one of `versions`.",
  );
  for (const version of Object.keys(lift)) {
    demand(
      versions.slice(0, -1).includes(version),
      `\`schemaVersion.lift\` has a step from "${version}", which is no older entry of \`versions\`.`,
    );
  }
}
