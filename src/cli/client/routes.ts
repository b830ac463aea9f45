// biome-ignore-all lint/style/noRestrictedImports: types only, so the CLI loads none of this code.
/// <reference types="@cloudflare/workers-types" />

import type { Operation } from "../../admin/operation.ts";
import type { OPERATIONS } from "../../admin/operations.ts";
import type { Receipt } from "../../inbox/receipt.ts";

type Callable =
  | (typeof OPERATIONS)[number]
  | Operation<"POST /v1/ingest/{source}", { source: string }, { requestId: string }>
  | Operation<
      "GET /v1/requests/{requestId}",
      { requestId: string; errorsAfter?: number; deliveriesAfter?: string },
      Receipt
    >;

type Types = { [Each in Callable as Each["route"]]: NonNullable<Each["types"]> };

/** A call is named by its method and path, which is all that the client needs at run time. */
export type Route = keyof Types;

/** The fields of the path, the query and the body, as one object. */
export type InputOf<Called extends Route> = Types[Called]["input"];
export type AnswerOf<Called extends Route> = Types[Called]["answer"];

/** Refuses a field that the route lacks. TypeScript alone misses one in a variable or a spread. */
export type Exact<Given, Called extends Route> = Given &
  Record<Exclude<keyof Given, keyof InputOf<Called>>, never>;

export type { Receipt };
