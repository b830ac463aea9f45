import { isRecord, memberAt } from "../base/json.ts";
import type { TokenPlace } from "../define/auth.ts";
import { currentVersion } from "../define/schema-version.ts";
import { type Selector, stepsTo } from "../define/selector.ts";
import type { Source } from "../define/source.ts";
import { itemSchemaOf } from "../payload/fields.ts";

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

const TEXT_BY_FORMAT: Record<string, string> = {
  "date-time": "2026-03-01T10:00:00Z",
  date: "2026-03-01",
  email: "someone@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
};

/** A made-up item in the shape of the schema. A pattern or a refinement may still reject it. */
export function exampleOf(source: Source): Example {
  const { event, schemaVersion, cloudEvents } = source;
  const shaped = shapedLike(itemSchemaOf(source));
  const example: Example = {
    item: isRecord(shaped) ? shaped : {},
    envelope: {},
    headers: { "Content-Type": `application/${cloudEvents ? "cloudevents+json" : "json"}` },
  };
  // These are read ahead of the schema, which need not mention them.
  supply(example, event?.id, TEXT);
  supply(example, event?.scope, TEXT);
  supply(example, event?.type, event?.types?.[0] ?? TEXT);
  supply(example, schemaVersion?.from, schemaVersion && currentVersion(schemaVersion));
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

function shapedLike(shape: Shape): unknown {
  const stated = shape.examples?.[0] ?? shape.const ?? shape.enum?.[0];
  if (stated !== undefined) return stated;
  const [choice] = shape.oneOf ?? shape.anyOf ?? [];
  if (choice) return shapedLike(choice);
  switch ([shape.type].flat()[0]) {
    case "object":
      return Object.fromEntries(
        (shape.required ?? []).map((name) => [name, shapedLike(shape.properties?.[name] ?? {})]),
      );
    case "array":
      return [];
    case "boolean":
      return true;
    case "integer":
    case "number":
      return Math.max(1, shape.minimum ?? 1);
    default:
      return TEXT_BY_FORMAT[shape.format ?? ""] ?? TEXT;
  }
}

function supply(example: Example, selector: Selector | undefined, value: unknown): void {
  if (typeof selector === "string") put(example.item, selector, value);
  if (typeof selector !== "object") return;
  if ("header" in selector) example.headers[selector.header] = String(value);
  else put(example.envelope, selector.envelope, value);
}

function put(object: Record<string, unknown>, path: string, value: unknown): void {
  if (memberAt(object, path) !== undefined) return;
  const names = path.split(".");
  let parent = object;
  for (const [depth, name] of names.entries()) {
    parent[name] ??= depth === names.length - 1 ? value : {};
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
