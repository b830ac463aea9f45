import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { z } from "zod";
import { type Change, changeSchema } from "../../admin/audit/change.ts";
import type { Refusal, Result } from "../../base/errors.ts";
import { MAX_MESSAGE_CHARS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { type Fields, formOf, type PageContext, type Pages, queryOf } from "../context.ts";
import { Button, Card, Notice } from "./blocks.tsx";
import { Page, type Section } from "./page.tsx";
import { parse, setStatus, showRefusal } from "./refusal.tsx";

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

/** What an operator reads before making a change. */
interface Question {
  title: string;
  /** What the change will do, in a sentence or two. */
  effect: Child;
  /** What it will be done to, and any fields beside the reason. */
  subject?: Child;
  /** The button's label. Without one there is nothing to do, and no form. */
  verb?: string;
  backTo: string;
}

interface ChangePage<Target, Value> {
  section: Section;
  /** Reads the address, which says what is to be changed. */
  target: z.ZodType<Target>;
  ask(context: Context, target: Target, typed: Fields): Promise<Result<Question>>;
  make(context: Context, input: Target & Change, typed: Fields): Promise<Result<Value>>;
  /** Where the operator is taken afterwards. */
  next(target: Target, value: Value): string;
}

/** Every change takes two steps: a GET says what it will do, and a POST with a reason does it. */
export function addChange<Target, Value>(
  pages: Pages,
  path: string,
  page: ChangePage<Target, Value>,
): void {
  pages.on(["GET", "POST"], path, async (c) => {
    const { context } = c.env;
    const target = parse(page.target, { ...queryOf(c), ...c.req.param() });
    if (!target.ok) return showRefusal(c, target);

    const ask = async (typed: Fields, refusal?: Refusal): Promise<Response> => {
      const question = await page.ask(context, target.value, typed);
      if (!question.ok) return showRefusal(c, refusal ?? question);
      return showQuestion(c, page.section, question.value, { reason: typed.reason, refusal });
    };
    if (c.req.method !== "POST") return ask({});

    const typed = await formOf(c);
    const change = parse(changeSchema, { reason: typed.reason, actor: c.var.operator });
    if (!change.ok) return ask(typed, change);
    const made = await page.make(context, { ...target.value, ...change.value }, typed);
    return made.ok ? c.redirect(page.next(target.value, made.value), 303) : ask(typed, made);
  });
}

function showQuestion(
  c: PageContext,
  section: Section,
  { title, effect, subject, verb, backTo }: Question,
  { reason, refusal }: { reason?: string; refusal?: Refusal },
): Response | Promise<Response> {
  if (refusal) setStatus(c, refusal);
  return c.render(
    <Page title={title} section={section}>
      <form class="stack narrow" method="post">
        {refusal && <Notice tone="bad">{refusal.detail}</Notice>}
        <Card padded>
          <p>{effect}</p>
          {subject}
          {verb && (
            <label class="field">
              <span>Reason, for the audit log</span>
              <input name="reason" value={reason} maxlength={MAX_MESSAGE_CHARS} required />
            </label>
          )}
          <div class="row">
            {verb && (
              <button type="submit" class={verb === "Discard" ? "primary bad" : "primary"}>
                {verb}
              </button>
            )}
            <Button href={backTo}>Back</Button>
          </div>
        </Card>
      </form>
    </Page>,
  );
}
