import { isRecord, memberAt } from "../base/json.ts";
import type { TokenPlace } from "../define/auth.ts";
import { type LeadingField, leadingFieldsOf } from "../define/leading-fields.ts";
import { stepsTo } from "../define/selector.ts";
import type { Source } from "../define/source.ts";
import { sentSchemaOf } from "../payload/sent-schema.ts";

/** The part of JSON Schema that an example is made from. */
interface Shape {
  const?: unknown;
  enum?: unknown[];
  examples?: unknown[];
  oneOf?: Shape[];
  anyOf?: Shape[];
  type?: string | string[];
  format?: string;
  minimum?: number;
  exclusiveMinimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  items?: Shape;
  $ref?: string;
  $defs?: Record<string, Shape>;
  properties?: Record<string, Shape>;
  required?: string[];
}

interface Example {
  item: Record<string, unknown>;
  /** Empty unless a selector reads it. */
  envelope: Record<string, unknown>;
  headers: Record<string, string>;
}

const TEXT = "example";

/** A recursive schema may have no end along its first choices. */
const MAX_EXAMPLE_DEPTH = 12;

const TEXT_BY_FORMAT: Record<string, string> = {
  "date-time": "2026-03-01T10:00:00Z",
  date: "2026-03-01",
  email: "someone@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
};

/** A made-up item in the shape of the schema. A pattern or a refinement may still reject it. */
export function exampleOf(source: Source): Example {
  const { cloudEvents } = source;
  const schema: Shape = sentSchemaOf(source);
  const shaped = shapedLike(schema, schema);
  const example: Example = {
    item: isRecord(shaped) ? shaped : {},
    envelope: {},
    headers: { "Content-Type": `application/${cloudEvents ? "cloudevents+json" : "json"}` },
  };
  for (const field of leadingFieldsOf(source)) supply(example, field);
  if (cloudEvents) example.item.specversion = "1.0";
  if (!source.items || Object.keys(example.envelope).length === 0) return example;
  const path = stepsTo(source.items);
  return { ...example, item: enclosed(example.item, example.envelope, path) as Example["item"] };
}

/** The body whose one item has this envelope. A `*` in the path is a list of one element. */
function enclosed(item: unknown, envelope: unknown, [name, ...rest]: readonly string[]): unknown {
  if (name === undefined) return [item];
  if (name === "*") return [enclosed(item, envelope, rest)];
  const members = isRecord(envelope) ? envelope : {};
  return { ...members, [name]: enclosed(item, members[name], rest) };
}

function shapedLike(shape: Shape, root: Shape, depth = 0): unknown {
  const inner = (part: Shape = {}): unknown => shapedLike(part, root, depth + 1);
  const stated = shape.examples?.[0] ?? shape.const ?? shape.enum?.[0];
  if (stated !== undefined) return stated;
  if (depth > MAX_EXAMPLE_DEPTH) return null;
  const [choice] = shape.oneOf ?? shape.anyOf ?? [];
  if (choice) return inner(choice);
  const base = shape.$ref === undefined ? undefined : inner(shapeAt(shape.$ref, root));
  if (base !== undefined && !isRecord(base)) return base;
  switch (base ? "object" : [shape.type].flat()[0]) {
    case "object": {
      const members = (shape.required ?? []).map((name) => [name, inner(shape.properties?.[name])]);
      return { ...Object.fromEntries(members), ...base };
    }
    case "array":
      return Array.from({ length: shape.minItems ?? 0 }, () => inner(shape.items));
    case "boolean":
      return true;
    case "null":
      return null;
    case "integer":
    case "number": {
      const least = Math.max(1, shape.minimum ?? 1, (shape.exclusiveMinimum ?? 0) + 1);
      return Math.min(least, shape.maximum ?? least);
    }
    default:
      return (
        TEXT_BY_FORMAT[shape.format ?? ""] ??
        TEXT.padEnd(shape.minLength ?? 0, "x").slice(0, shape.maxLength)
      );
  }
}

function shapeAt(ref: string, root: Shape): Shape | undefined {
  return ref === "#" ? root : root.$defs?.[ref.replace("#/$defs/", "")];
}

function supply(example: Example, { selector, values, example: value }: LeadingField): void {
  if (typeof selector === "function") return;
  if (typeof selector === "string") {
    // What the schema chose stays, unless that is made-up text or a version that would be lifted.
    const chosen = String(memberAt(example.item, selector) ?? TEXT);
    const fits = values ? values.map(String).includes(chosen) : chosen !== TEXT;
    if (!fits) put(example.item, selector, value);
  } else if ("header" in selector) example.headers[selector.header] = String(value);
  else put(example.envelope, selector.envelope, value);
}

function put(object: Record<string, unknown>, path: string, value: unknown): void {
  const names = path.split(".");
  let parent = object;
  for (const [depth, name] of names.entries()) {
    parent[name] = depth === names.length - 1 ? value : (parent[name] ?? {});
    parent = parent[name] as Example["item"];
  }
}

export function curlCommand(
  url: string,
  tokenName: string | null,
  example: Example,
  place?: TokenPlace,
): string {
  const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  const lines = [
    `curl -i ${quoted(url)}`,
    ...(tokenName ? [tokenOption(`$${tokenName}`, place)] : []),
    ...headerLines(example).map((line) => `-H ${quoted(line)}`),
    `-d ${quoted(JSON.stringify(example.item))}`,
  ];
  return lines.join(" \\\n  ");
}

function tokenOption(token: string, place: TokenPlace | undefined): string {
  if (!place) return `-H "Authorization: Bearer ${token}"`;
  if (place.in === "basic") return `-u "${token}"`;
  if (place.in === "query") return `--url-query "${place.name}=${token}"`;
  return `-H "${place.name}: ${token}"`;
}

export function headerLines({ headers }: Example): string[] {
  return Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
}
