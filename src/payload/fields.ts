import { z } from "zod";
import { memberAt } from "../base/json.ts";
import type { Selector } from "../define/selector.ts";
import type { Source } from "../define/source.ts";
import type { Column } from "../formats/request.ts";

/** A member that a source reads, and so a column or form field that it knows. */
export interface Field {
  column: Column;
  /** What CSV may call it: the name that `csv.columns` gives, and its own. */
  headers: string[];
  isRequired: boolean;
}

/** The part of JSON Schema that says what a cell should become. */
interface Shape {
  type?: string | string[];
  format?: string;
  enum?: unknown[];
  items?: Shape;
  properties?: Record<string, Shape>;
  required?: string[];
  anyOf?: Shape[];
  oneOf?: Shape[];
  allOf?: Shape[];
  $ref?: string;
}

/** Rules that JSON Schema cannot express, such as a refinement, are left out. */
export function itemSchemaOf({ schema }: Pick<Source, "schema">): Record<string, unknown> {
  return z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
}

const known = new WeakMap<Source, Field[]>();

/** The members of the schema, those that selectors name, and those that `csv.columns` names. */
export function fieldsOf(source: Source): Field[] {
  const fields = known.get(source) ?? findFields(source);
  known.set(source, fields);
  return fields;
}

function findFields(source: Source): Field[] {
  const { event = {}, schemaVersion, csv: { columns = {} } = {} } = source;
  const root: Shape = itemSchemaOf(source);
  const objects = choicesOf(root, root).filter(({ properties }) => properties);
  const selected = [
    event.id,
    event.scope,
    event.type,
    event.entity,
    schemaVersion?.from,
    source.subject,
  ];
  const names = new Set([
    ...objects.flatMap(({ properties = {} }) => Object.keys(properties)),
    ...selected.flatMap(memberOf),
    ...Object.keys(columns),
  ]);
  const mapped = new Map(Object.entries(columns));
  return [...names].map((name) => {
    const shapes = objects.flatMap(({ properties }) => properties?.[name] ?? []);
    const choices = shapes.flatMap((shape) => choicesOf(shape, root));
    const demands = objects.map(({ required }) => required?.includes(name) === true);
    const isDemanded = demands.includes(true) && (Boolean(root.allOf) || !demands.includes(false));
    const emptyIsNull = demands.includes(true) && choices.flatMap(typesOf).includes("null");
    return {
      column: { name, ...readingOf(choices, root), ...(emptyIsNull && { emptyIsNull }) },
      headers: [mapped.get(name) ?? [], name].flat(),
      // A file of an older version has other columns, until `lift` has run.
      isRequired: (isDemanded && !schemaVersion?.lift) || memberOf(event.id).includes(name),
    };
  });
}

/** The item's own member that a selector reads, if it names one. */
function memberOf(selector: Selector | undefined): string[] {
  return typeof selector === "string" ? selector.split(".", 1) : [];
}

/** Text wins where the schema takes it, so that `00123` stays as it is. */
function readingOf(choices: readonly Shape[], root: Shape): Pick<Column, "type" | "isList"> {
  const types = new Set(choices.flatMap(typesOf));
  if (choices.some(({ format }) => format === "decimal")) return { type: "decimal" };
  if (types.has("string")) return {};
  if (types.has("number") || types.has("integer")) return { type: "number" };
  if (types.has("boolean")) return { type: "boolean" };
  if (types.has("object")) return { type: "json" };
  if (!types.has("array")) return {};
  const elements = choices.flatMap(({ items }) => (items ? choicesOf(items, root) : []));
  const isNested = elements.flatMap(typesOf).includes("array");
  return isNested ? { type: "json" } : { ...readingOf(elements, root), isList: true };
}

function typesOf(shape: Shape): string[] {
  return [
    shape.type ?? shape.enum?.map((value) => (value === null ? "null" : typeof value)) ?? [],
  ].flat();
}

/** A shape with its references followed and its unions taken apart. */
function choicesOf(shape: Shape, root: Shape, seen: readonly Shape[] = []): Shape[] {
  if (seen.includes(shape)) return [];
  const path = shape.$ref?.split("/").slice(1).join(".");
  const target = path === undefined ? [] : [((path ? memberAt(root, path) : root) ?? {}) as Shape];
  const parts = [target, shape.anyOf, shape.oneOf, shape.allOf].flatMap((list) => list ?? []);
  if (parts.length === 0) return [shape];
  return parts.flatMap((part) => choicesOf(part, root, [...seen, shape]));
}
