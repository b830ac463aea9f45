import { demand } from "../base/errors.ts";
import { isRecord } from "../base/json.ts";
import { ItemError } from "../formats/outcomes.ts";
import { type ItemContext, type Selector, select } from "./selector.ts";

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

export function currentVersion(options: SchemaVersionOptions): number | string | undefined {
  return "versions" in options ? options.versions.at(-1) : options.current;
}

/** The item as the current version spells it. An unknown version is never guessed at. */
export function lift(options: SchemaVersionOptions, item: unknown, context: ItemContext): unknown {
  if (!isRecord(item)) return item;
  const stated = select(options.from, item, context) ?? options.assume;
  const steps =
    "versions" in options ? namedSteps(options, stated) : numberedSteps(options, stated);
  return steps.reduce((lifted, step) => step?.(lifted) ?? lifted, item);
}

function numberedSteps(options: NumberedVersions, stated: unknown): (Step | undefined)[] {
  const { current, lift = {} } = options;
  if (!/^\d{1,9}$/.test(String(stated))) {
    throw new ItemError("unknown_schema_version", "The schema version is missing or not a number.");
  }
  const version = Number(stated);
  if (version > current || (version < current && !lift[version])) {
    const message = `Schema version ${version} is unknown. The current one is ${current}.`;
    throw new ItemError("unknown_schema_version", message);
  }
  return Array.from({ length: current - version }, (_, step) => lift[version + step]);
}

function namedSteps({ versions, lift = {} }: NamedVersions, stated: unknown): (Step | undefined)[] {
  const position = versions.indexOf(String(stated));
  if (position >= 0) return versions.slice(position, -1).map((version) => lift[version]);
  const fault =
    stated === undefined
      ? "The schema version is missing."
      : `Schema version ${JSON.stringify(String(stated).slice(0, 100))} is unknown.`;
  const accepted = `\`schemaVersion.versions\` lists: ${versions.join(", ")}.`;
  throw new ItemError("unknown_schema_version", `${fault} ${accepted}`);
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
