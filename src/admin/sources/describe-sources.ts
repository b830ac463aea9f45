import { z } from "zod";
import { destinationsReplyingTo } from "../../define/config.ts";
import { erasableTables, erasedNamesOf } from "../../define/erase-options.ts";
import { leadingFieldsOf } from "../../define/leading-fields.ts";
import { nameOf } from "../../define/selector.ts";
import type { Context } from "../../engine/context.ts";
import { rulesFor } from "../../engine/rules/erased.ts";
import { headersOf } from "../../payload/csv.ts";
import { sentSchemaOf } from "../../payload/sent-schema.ts";
import { limitsOf } from "../../payload/source-limits.ts";
import { distinctTargets } from "../rows/name-row.ts";

const secretSchema = z.object({ name: z.string(), isSet: z.boolean() });

const sizeSchema = z.object({ bytes: z.int(), items: z.int() });

export const sourcesSchema = z
  .object({
    sources: z.array(
      z.object({
        name: z.string(),
        path: z.string().describe("Below the Worker's `basePath`. Empty for a reply source."),
        auth: z.enum(["bearer", "token", "signature", "open", "replies"]),
        tenants: z
          .enum(["keys", "own"])
          .optional()
          .describe("Set if its requests are tenants': known by API keys, or by its own `auth`."),
        repliesOf: z.array(z.string()).describe("The destinations whose replies it gets."),
        tokenPlace: z
          .union([
            z.object({ in: z.literal("basic") }),
            z.object({ in: z.enum(["header", "query"]), name: z.string() }),
          ])
          .nullable()
          .describe("Where a token goes that is not a bearer token."),
        secrets: z.array(secretSchema).describe("A previous one is set only during a rotation."),
        headers: z.array(z.string()).describe("Those that are kept with a request."),
        items: z.string().nullable().describe("The path of the list inside an envelope."),
        columns: z.array(z.string()).describe("The names that a header of CSV is matched with."),
        events: z.boolean().describe("Its items are events, each with an id."),
        subject: z.string().nullable().describe("In words: what says whose data an item is."),
        cloudEvents: z.boolean(),
        snapshot: z.boolean().describe("Each request is the whole content of a scope."),
        limits: z
          .object({
            body: sizeSchema,
            file: sizeSchema.nullable().describe("For NDJSON and CSV, if they may be larger."),
          })
          .optional()
          .describe("How much one request may hold. A reply source has none."),
        itemSchema: z
          .record(z.string(), z.unknown())
          .describe("JSON Schema 2020-12 of an item as it is sent, with its event id and version."),
        requires: z
          .array(
            z.object({
              field: z.string().nullable().describe("In words. Null if a function works it out."),
              description: z.string(),
            }),
          )
          .describe("What is needed ahead of the schema: of the item, a header or the envelope."),
      }),
    ),
    destinations: z.array(z.object({ name: z.string(), secrets: z.array(secretSchema) })),
    targets: z.array(
      z.object({
        table: z.string(),
        key: z.array(z.string()),
        stamp: z.string().nullable(),
        tenant: z.string().optional().describe("The column of the key that Sluice fills."),
        columns: z.array(z.string()),
        erasure: z
          .array(
            z.object({
              subject: z.string(),
              erase: z.union([z.literal("row"), z.array(z.string())]),
            }),
          )
          .describe("What an erasure does to its table, for each column that holds a subject."),
      }),
    ),
  })
  .meta({ id: "Sources" });

export type Sources = z.infer<typeof sourcesSchema>;
export type SourceDescription = Sources["sources"][number];

/** What the deployed code declares. It names secrets, and never shows one. */
export function describeSources(context: Context): Sources {
  const { sources, destinations } = context.config;
  const secrets = (names: readonly string[]): z.infer<typeof secretSchema>[] =>
    names.map((name) => ({ name, isSet: context.secret(name) !== undefined }));
  return {
    sources: [...sources].map(([name, source]) => ({
      name,
      path: source.takesReplies ? "" : `/v1/ingest/${name}`,
      auth: source.takesReplies ? "replies" : source.auth.scheme,
      tenants: source.auth.tenantOf && (source.auth.issuesKeys ? "keys" : "own"),
      repliesOf: destinationsReplyingTo(context.config, name),
      tokenPlace: source.auth.tokenPlace ?? null,
      secrets: secrets([...source.auth.secrets, ...(source.auth.handshakeSecrets ?? [])]),
      headers: [...source.headers],
      items: source.items ?? null,
      columns: headersOf(source),
      events: source.event !== undefined,
      subject: source.subject ? (nameOf(source.subject) ?? "what its code selects") : null,
      snapshot: source.snapshot !== undefined,
      cloudEvents: source.cloudEvents === true,
      limits: source.takesReplies ? undefined : limitsOf(source, context.bucket !== undefined),
      itemSchema: sentSchemaOf(source),
      requires: leadingFieldsOf(source)
        .filter(({ isRequired }) => isRequired && !source.takesReplies)
        .map(({ selector, description }) => ({ field: nameOf(selector) ?? null, description })),
    })),
    destinations: [...destinations].map(([name, { variables }]) => ({
      name,
      secrets: secrets(variables),
    })),
    targets: distinctTargets(context).map((table) => ({
      table: table.name,
      key: table.key.map(({ name }) => name),
      stamp: table.stamp?.name ?? null,
      tenant: table.tenant?.name,
      columns: [...table.columns.keys()],
      erasure: rulesFor(erasableTables(context.config.targets), table.name).map((rule) => ({
        subject: rule.subject.name,
        erase: erasedNamesOf(rule),
      })),
    })),
  };
}
