import { acceptedVersions, currentVersion, unliftedVersions } from "./schema-version.ts";
import type { Selector } from "./selector.ts";
import type { Source } from "./source.ts";

/** A field that a source reads ahead of its schema, which therefore need not mention it. */
export interface LeadingField {
  selector: Selector;
  /** What it holds, as a sentence for the sender. */
  description: string;
  /** An item in the shape of the schema is rejected without it. */
  isRequired: boolean;
  /** Its only values for an item in the shape of the schema. Default: any text or integer. */
  values?: readonly (string | number)[];
  example: string | number;
}

const EXAMPLE_TEXT = "example";
const EXAMPLE_INSTANT = "2026-03-01T10:00:00Z";

export function leadingFieldsOf(source: Source): LeadingField[] {
  return [...eventFields(source), ...versionFields(source), ...snapshotFields(source)];
}

function eventFields({ event: { id, scope, type, types } = {} }: Source): LeadingField[] {
  const handled = types ? ` Any but these is ignored: ${types.join(", ")}.` : "";
  const fields = [
    { selector: id, description: "The event's id.", isRequired: true },
    {
      selector: scope,
      description: "What the event's id is unique within.",
      isRequired: typeof scope === "object" && "envelope" in scope,
    },
    {
      selector: type,
      description: `The event's type.${handled}`,
      isRequired: false,
      example: types?.[0],
    },
  ];
  return fields.flatMap(({ selector, example = EXAMPLE_TEXT, ...field }) =>
    selector === undefined ? [] : { ...field, selector, example },
  );
}

function versionFields({ schemaVersion: options }: Source): LeadingField[] {
  if (!options) return [];
  const example = currentVersion(options);
  const values = unliftedVersions(options);
  const accepted = acceptedVersions(options).join(", ");
  return [
    {
      selector: options.from,
      description: `The schema version. Accepted: ${accepted}. The schema describes ${example}.`,
      isRequired: !values.some((version) => version === options.assume),
      values,
      example,
    },
  ];
}

function snapshotFields({ snapshot }: Source): LeadingField[] {
  if (!snapshot) return [];
  const scope = Object.entries(snapshot.scope).map(([column, selector]) => ({
    selector,
    description: `The ${column} of the snapshot's rows.`,
    example: 1,
  }));
  const version = snapshot.version.map((selector, part) => ({
    selector,
    description: "The snapshot's version.",
    example: snapshot.table.versionKinds[part] === "instant" ? EXAMPLE_INSTANT : 1,
  }));
  return [...scope, ...version].map((field) => ({ ...field, isRequired: true }));
}
