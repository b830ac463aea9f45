import type { JSX } from "hono/jsx/jsx-runtime";
import type { z } from "zod";
import type { Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { type Fields, type Pages, queryOf } from "../context.ts";
import { parse, showRefusal } from "./refusal.tsx";

/** Adds a page that checks its address against `schema`, reads once, and shows what it read. */
export function addView<Input, Value>(
  pages: Pages,
  path: string,
  [schema, read]: [z.ZodType<Input>, (context: Context, input: Input) => Promise<Result<Value>>],
  show: (value: Value, address: { input: Input; query: Fields }) => JSX.Element,
): void {
  pages.get(path, async (c) => {
    const query = queryOf(c);
    const input = parse(schema, { ...query, ...c.req.param() });
    if (!input.ok) return showRefusal(c, input);
    const found = await read(c.env.context, input.value);
    if (!found.ok) return showRefusal(c, found);
    return c.render(show(found.value, { input: input.value, query }));
  });
}
