import type { OpenAPIHono } from "@hono/zod-openapi";
import type { z } from "zod";
import type { Context } from "../engine/context.ts";

/** A route gets its invocation's context from `c.env.context`. */
export type AppEnv = { Bindings: { context: Context } };
export type App = OpenAPIHono<AppEnv>;

/** The `security` of a route that takes any one of these tokens. */
export function tokens(...names: ("sourceToken" | "adminToken")[]): Record<string, string[]>[] {
  return names.map((name) => ({ [name]: [] }));
}

type Json<Schema> = { description: string; content: { "application/json": { schema: Schema } } };

export function json<Schema extends z.ZodType>(schema: Schema, description: string): Json<Schema> {
  return { description, content: { "application/json": { schema } } };
}
