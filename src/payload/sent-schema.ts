import { isRecord } from "../base/json.ts";
import { type LeadingField, leadingFieldsOf } from "../define/leading-fields.ts";
import type { Source } from "../define/source.ts";
import { itemSchemaOf } from "./fields.ts";

export type JsonSchema = Record<string, unknown>;

/** Where a recursive schema's own root goes, since its inner copies need no leading fields. */
const INNER = "sluice.item";

/** An item as its sender must write it: the source's schema, and the fields read ahead of that. */
export function sentSchemaOf(source: Source): JsonSchema {
  return leadingFieldsOf(source).reduce(
    (sent, field) =>
      typeof field.selector === "string"
        ? withField(withoutRootReferences(sent), field.selector.split("."), field)
        : sent,
    itemSchemaOf(source),
  );
}

/** Repoints the `$ref`s of a schema. */
export function withReferences(schema: JsonSchema, move: (ref: string) => string): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? move(value) : value,
  );
}

function withoutRootReferences(schema: JsonSchema): JsonSchema {
  if (!JSON.stringify(schema).includes('"$ref":"#"')) return schema;
  const moved = withReferences(schema, (ref) => (ref === "#" ? `#/$defs/${INNER}` : ref));
  const { $schema: _dialect, $defs, ...inner } = moved;
  return { ...moved, $defs: { ...asSchema($defs), [INNER]: inner } };
}

/** The schema with a field at this path, in each choice of a union. */
export function withField(
  schema: JsonSchema,
  [name, ...rest]: readonly string[],
  field: LeadingField,
): JsonSchema {
  if (name === undefined) return describedAs(field, schema);
  for (const union of ["oneOf", "anyOf"]) {
    const choices = schema[union];
    if (!Array.isArray(choices)) continue;
    const path = [name, ...rest];
    return { ...schema, [union]: choices.map((choice) => withField(choice, path, field)) };
  }
  // A selector sees an outer list of an envelope as its one element that holds the item.
  if (schema.type === "array") {
    return { ...schema, items: withField(asSchema(schema.items), [name, ...rest], field) };
  }
  const properties = asSchema(schema.properties);
  const required = new Set([schema.required ?? [], field.isRequired ? name : []].flat());
  return {
    type: "object",
    ...schema,
    properties: { ...properties, [name]: withField(asSchema(properties[name]), rest, field) },
    ...(required.size > 0 && { required: [...required] }),
  };
}

/** What the source's own schema says of the field stands. */
function describedAs({ description, values }: LeadingField, own: JsonSchema): JsonSchema {
  const isFree = Object.keys(own).length === 0;
  if (!values) return isFree ? { description, type: ["string", "integer"] } : own;
  if ("const" in own || "enum" in own) return { description, ...own };
  // A version is compared as text, so `2` and `"2"` are the same.
  const spellings = values.flatMap((value) => {
    const other = typeof value === "string" ? Number(value) : String(value);
    return String(other) === String(value) ? [value, other] : [value];
  });
  return { description, ...own, enum: spellings.filter((value) => hasType(own, value)) };
}

function hasType({ type }: JsonSchema, value: string | number): boolean {
  const names = typeof value === "string" ? ["string"] : ["number", "integer"];
  return type === undefined || [type].flat().some((name) => names.includes(String(name)));
}

function asSchema(value: unknown): JsonSchema {
  return isRecord(value) ? value : {};
}
