import type { Source } from "../define/source.ts";

export type JsonSchema = Record<string, unknown>;

/** The bodies that a source takes, by media type, for /openapi.json. `item` describes one item. */
export function acceptedBodies(
  source: Source,
  item: JsonSchema,
): Record<string, { schema: JsonSchema }> {
  const list: JsonSchema = { type: "array", items: item };
  if (source.cloudEvents) {
    return {
      "application/cloudevents+json": { schema: item },
      "application/cloudevents-batch+json": { schema: list },
    };
  }
  const envelope = source.items?.split(".").reduceRight(asMember, list);
  return {
    "application/json": { schema: { anyOf: [item, list, ...(envelope ? [envelope] : [])] } },
    "application/x-ndjson": { schema: { type: "string", description: "One item on each line." } },
  };
}

function asMember(schema: JsonSchema, name: string): JsonSchema {
  return { type: "object", required: [name], properties: { [name]: schema } };
}
