import type { Result } from "../base/errors.ts";
import { problem } from "./problem.ts";

/** An operation's result as a response. Typed `never` for the reason that `problem` is. */
export function reply(result: Result<unknown>, status = 200): never {
  if (!result.ok) return problem(result);
  return Response.json(result.value, { status, headers: { "cache-control": "no-store" } }) as never;
}
