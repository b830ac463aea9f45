import type { RouteConfig } from "@hono/zod-openapi";
import type { z } from "zod";
import type { Result } from "../base/errors.ts";
import type { Context } from "../engine/context.ts";

/** The Worker asks for the admin token on every path with this prefix. */
type AdminRoute = `${"GET" | "POST"} /v1/admin/${string}`;

type Fields = z.ZodObject | undefined;
type BodyFields = Fields | "raw";

/** The fields as a caller sends them, and as `run` gets them once they are validated. */
type Sent<Part> = Part extends z.ZodType ? z.input<Part> : unknown;
type Parsed<Part> = Part extends z.ZodType
  ? z.output<Part>
  : Part extends "raw"
    ? { request: Request }
    : unknown;

export interface Declaration<Params, Query, Body, Answer> {
  /** Its `operationId` in /openapi.json. */
  name: string;
  summary: string;
  description?: string;
  /** The `{variables}` of the path. */
  params?: Params;
  query?: Query;
  /** The fields of a JSON body. With "raw", `run` gets the unread `request`, and changes nothing. */
  body?: Body;
  answer?: [schema: z.ZodType<Answer>, description: string];
  /** When the answer has the status 202, because the work goes on in the background. */
  accepted?: { description: string; when(input: NoInfer<Parsed<Body>>): boolean };
  /** In place of `answer`, for a `run` that makes its own `Response`. */
  responses?: RouteConfig["responses"];
  /** Gets the fields of the path, the query and the body as one object. */
  run(
    context: Context,
    input: NoInfer<Parsed<Params> & Parsed<Query> & Parsed<Body>>,
  ): Promise<Result<NoInfer<Answer> | Response>>;
}

export interface Operation<Route = AdminRoute, Input = unknown, Answer = unknown>
  extends Declaration<Fields, Fields, BodyFields, unknown> {
  route: Route;
  /** Never set. It carries the types of the CLI's calls. */
  types?: { input: Input; answer: Answer };
}

/** Declares an admin operation. Its route, its OpenAPI entry and the CLI's typed call follow. */
export function operation<
  Route extends AdminRoute,
  Params extends Fields = undefined,
  Query extends Fields = undefined,
  Body extends BodyFields = undefined,
  Answer = never,
>(
  route: Route,
  declaration: Declaration<Params, Query, Body, Answer>,
): Operation<Route, Sent<Params> & Sent<Query> & Sent<Body>, Answer> {
  return { route, ...(declaration as Omit<Operation, "route" | "types">) };
}
