import { leadingFieldsOf } from "../define/leading-fields.ts";
import { stepsTo } from "../define/selector.ts";
import type { Source } from "../define/source.ts";
import { FORM, MULTIPART } from "./media-type.ts";
import { type JsonSchema, withField } from "./sent-schema.ts";

const FILE_FORM: JsonSchema = {
  type: "object",
  properties: { file: { type: "string", format: "binary", description: "JSON, NDJSON or CSV." } },
};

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
  const envelope = source.items && envelopeOf(source, stepsTo(source.items), list);
  return {
    "application/json": { schema: { anyOf: [item, list, ...(envelope ? [envelope] : [])] } },
    "application/x-ndjson": { schema: { type: "string", description: "One item on each line." } },
    "text/csv": { schema: { type: "string", description: "A header, and one item in each row." } },
    [FORM]: { schema: item },
    [MULTIPART]: { schema: { anyOf: [item, FILE_FORM] } },
  };
}

function envelopeOf(source: Source, steps: readonly string[], list: JsonSchema): JsonSchema {
  return leadingFieldsOf(source).reduce(
    (envelope, field) =>
      typeof field.selector === "object" && "envelope" in field.selector
        ? withField(envelope, field.selector.envelope.split("."), field)
        : envelope,
    steps.reduceRight(asMember, list),
  );
}

function asMember(schema: JsonSchema, name: string): JsonSchema {
  if (name === "*") return { type: "array", items: schema };
  return { type: "object", required: [name], properties: { [name]: schema } };
}
