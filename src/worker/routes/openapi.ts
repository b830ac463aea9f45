import type { RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { TokenPlace } from "../../define/auth.ts";
import { type Config, publicSources } from "../../define/config.ts";
import { leadingFieldsOf } from "../../define/leading-fields.ts";
import type { Source } from "../../define/source.ts";
import { acceptedBodies } from "../../payload/accepted-bodies.ts";
import { type JsonSchema, sentSchemaOf, withReferences } from "../../payload/sent-schema.ts";
import { describeLimits } from "../../payload/source-limits.ts";
import { type App, json, tokens } from "../app.ts";
import { problemResponse } from "../problem.ts";
import { acceptedSchema } from "./ingest.ts";

const SECURITY_SCHEMES = {
  sourceToken: "The secret that a source names in `bearer()`.",
  adminToken: "The secret ADMIN_TOKEN.",
};

export function addOpenApiRoute(app: App, config: Config): void {
  let document: object | undefined;
  // Made at the first call, since a cold start should not pay for it.
  app.get("/openapi.json", (c) => {
    document ??= describeApi(app, config, c.env.context.bucket !== undefined);
    return c.json(document);
  });
}

function describeApi(app: App, { sources, basePath }: Config, hasBucket: boolean): object {
  const registry = app.openAPIRegistry;
  for (const [name, description] of Object.entries(SECURITY_SCHEMES)) {
    const scheme = { type: "http", scheme: "bearer", description } as const;
    registry.registerComponent("securitySchemes", name, scheme);
  }
  for (const [name, source] of publicSources({ sources })) {
    const component = `item.${name}`;
    const place = `#/components/schemas/${component}`;
    registry.registerComponent("schemas", component, movedTo(place, sentSchemaOf(source)));
    const { tokenPlace } = source.auth;
    if (tokenPlace)
      registry.registerComponent("securitySchemes", `token.${name}`, schemeAt(tokenPlace));
    registry.registerPath(ingestRoute(name, source, { $ref: place }, hasBucket));
  }
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: { title: "Sluice", version: "1" },
    ...(basePath && { servers: [{ url: basePath }] }),
  });
}

function schemeAt(place: TokenPlace) {
  return place.in === "basic"
    ? ({ type: "http", scheme: "basic" } as const)
    : ({ type: "apiKey", ...place } as const);
}

/** Repoints the `$ref`s of a recursive schema, whose root moves to `place` in the document. */
function movedTo(place: string, { $schema: _dialect, ...schema }: JsonSchema): JsonSchema {
  return withReferences(schema, (ref) => ref.replace(/^#/, place));
}

/** The headers that a source keeps. One is required if every item is rejected without it. */
function headersOf(source: Source): Record<string, z.ZodType> {
  const kept = source.headers.map((header) => [header, z.string().optional()]);
  const leading = leadingFieldsOf(source).flatMap(({ selector, description, isRequired }) => {
    if (typeof selector !== "object" || !("header" in selector)) return [];
    const text = z.string().describe(description);
    return [[selector.header.toLowerCase(), isRequired ? text : text.optional()]];
  });
  return Object.fromEntries([...kept, ...leading]);
}

function ingestRoute(
  name: string,
  source: Source,
  item: JsonSchema,
  hasBucket: boolean,
): RouteConfig {
  const { scheme, tokenPlace, reply } = source.auth;
  const ownToken = tokenPlace ? [{ [`token.${name}`]: [] }] : [];
  return {
    method: "post",
    path: `/v1/ingest/${name}`,
    operationId: `ingest_${name}`,
    summary: `Send items to ${name}`,
    description:
      (scheme === "signature" ? "The sender signs the body. " : "") +
      `${describeLimits(source, hasBucket)} ` +
      "Items meet their schema after the answer, so only the receipt shows which were rejected.",
    security: scheme === "bearer" ? tokens("sourceToken") : ownToken,
    request: {
      headers: z.object({
        ...headersOf(source),
        "idempotency-key": z.string().min(1).max(MAX_IDENTIFIER_CHARS).optional(),
      }),
      body: { required: true, content: acceptedBodies(source, item) },
    },
    responses: {
      [source.successStatus]: {
        ...json(acceptedSchema, "The request is stored."),
        ...(reply && { content: { [reply.contentType]: { schema: z.literal(reply.body) } } }),
        headers: z.object({
          location: z.string().describe("The path of the receipt."),
          "idempotent-replayed": z.literal("true").optional(),
        }),
      },
      ...problemResponse,
    },
  };
}
