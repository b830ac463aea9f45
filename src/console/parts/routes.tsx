import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { z } from "zod";
import { type Change, changeSchema } from "../../admin/audit/change.ts";
import { ok, type Refusal, type Result } from "../../base/errors.ts";
import { MAX_MESSAGE_CHARS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import {
  type Fields,
  formOf,
  type PageContext,
  type Pages,
  queryOf,
  REVIEW_FIELD,
  type Report,
} from "../context.ts";
import { leaveReport } from "../session.ts";
import { Button, Card, Notice } from "./blocks.tsx";
import { Field, Hidden, OtherFaults } from "./field.tsx";
import { FILTER_PAGES } from "./filters.tsx";
import { Page, type Section } from "./page.tsx";
import { noteRefusal, parse, RefusalNotice, showRefusal } from "./refusal.tsx";

const DESTRUCTIVE_VERBS = ["Discard", "Erase", "Revoke"];

/** Adds a page that checks its address against `schema`, reads once, and shows what it read. */
export function addView<Input, Value extends object>(
  pages: Pages,
  path: string,
  [schema, read]: [z.ZodType<Input>, (context: Context, input: Input) => Promise<Result<Value>>],
  show: (value: Value, address: { input: Input; query: Fields }) => JSX.Element,
): void {
  pages.get(path, async (c) => {
    const Form = FILTER_PAGES.get(path);
    const query = queryOf(c);
    const input = parse(schema, { ...query, ...c.req.param() });
    if (!input.ok) return showRefusal(c, input, Form);
    const found = await read(c.env.context, input.value);
    if (!found.ok) return showRefusal(c, found, Form);
    c.set("unreachable", (found.value as { unreachable?: string[] }).unreachable);
    return c.render(show(found.value, { input: input.value, query }));
  });
}

/** What an operator reads before making a change. */
export interface Question {
  title: string;
  /** What the change will do, or why it cannot be made, in a sentence or two. */
  effect: Child;
  /** What it will be done to, and any `Field` beside the reason. */
  subject?: Child;
  /** What the question showed, so that `make` can do that and no more. It comes back in `typed`. */
  shown?: Fields;
  /** The button's label. Without one there is nothing to do, and no button to do it. */
  verb?: string;
  /** The label of a button that only asks again with what was typed, such as "Preview". */
  review?: string;
  /** What `ask` found wrong with what was typed. */
  refusal?: Refusal;
  backTo: string;
}

/** In the place of a question, for a change that cannot be made: why not, and no form. */
export function impossible(title: string, why: Refusal, backTo: string): Result<Question> {
  return why.code === "conflict" ? ok({ title, effect: why.detail, backTo }) : why;
}

interface ChangeForm<Target, Value> {
  section: Section;
  /** Reads the address, which says what is to be changed. */
  target: z.ZodType<Target>;
  /** The page whose GET form writes the address. It is shown again if a field is refused. */
  Form?: FC;
  ask(context: Context, target: Target, typed: Fields): Promise<Result<Question>>;
  make(context: Context, input: Target & Change, typed: Fields): Promise<Result<Value>>;
}

interface Onward<Target, Value> {
  /** What was really done. The next page shows it once. */
  report(value: Value, target: Target, typed: Fields): Report;
  /** Where the operator is taken afterwards. */
  next(target: Target, value: Value): string;
}

/** `show` is for a result that must not be kept even until the next page, such as a key. */
type ChangePage<Target, Value> = ChangeForm<Target, Value> &
  (Onward<Target, Value> | { show(value: Value): JSX.Element });

/** Every change takes two steps: a GET says what it will do, and a POST with a reason does it. */
export function addChange<Target, Value>(
  pages: Pages,
  path: string,
  page: ChangePage<Target, Value>,
): void {
  pages.on(["GET", "POST"], path, async (c) => {
    const { context } = c.env;
    const target = parse(page.target, { ...queryOf(c), ...c.req.param() });
    if (!target.ok) return showRefusal(c, target, page.Form);
    const isPost = c.req.method === "POST";
    const typed = isPost ? await formOf(c) : {};

    const ask = async (refusal?: Refusal): Promise<Response> => {
      const question = await page.ask(context, target.value, typed);
      if (!question.ok) return showRefusal(c, refusal ?? question, page.Form);
      c.set("typed", typed);
      return showQuestion(c, page.section, { ...question.value, ...(refusal && { refusal }) });
    };
    if (!isPost || typed[REVIEW_FIELD]) return ask();

    const change = parse(changeSchema, { reason: typed.reason, actor: c.var.operator });
    if (!change.ok) return ask(change);
    const made = await page.make(context, { ...target.value, ...change.value }, typed);
    if (!made.ok) return ask(made);
    if ("show" in page) return c.render(page.show(made.value));
    await leaveReport(c, page.report(made.value, target.value, typed));
    return c.redirect(page.next(target.value, made.value), 303);
  });
}

function showQuestion(
  c: PageContext,
  section: Section,
  { title, effect, subject, shown = {}, verb, review, refusal, backTo }: Question,
): Response | Promise<Response> {
  if (refusal) noteRefusal(c, refusal);
  const Frame = verb || review ? "form" : "div";
  return c.render(
    <Page title={title} section={section}>
      <Frame class="stack narrow" method={Frame === "form" ? "post" : undefined}>
        {refusal?.detail === effect ? (
          <Notice tone="bad">Nothing was changed.</Notice>
        ) : (
          <RefusalNotice refusal={refusal} />
        )}
        <Card padded>
          <p>{effect}</p>
          {subject}
          <Hidden fields={shown} />
          {verb && (
            <Field
              name="reason"
              label="Reason, for the audit log"
              maxlength={MAX_MESSAGE_CHARS}
              required
            />
          )}
          <OtherFaults />
          <div class="row">
            {verb && (
              <button
                type="submit"
                class={DESTRUCTIVE_VERBS.includes(verb) ? "primary bad" : "primary"}
              >
                {verb}
              </button>
            )}
            {review && (
              <button type="submit" name={REVIEW_FIELD} value="1" formnovalidate>
                {review}
              </button>
            )}
            <Button href={backTo}>Back</Button>
          </div>
        </Card>
      </Frame>
    </Page>,
  );
}
