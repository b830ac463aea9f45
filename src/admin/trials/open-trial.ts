import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { openItems } from "../../engine/decide.ts";
import { evaluate } from "../../engine/rules/evaluate.ts";
import type { Entry } from "../../engine/rules/plan.ts";
import { keptHeaders } from "../../inbox/receive/receive.ts";
import { decodeBody } from "../../payload/decode.ts";
import type { Payload } from "../../payload/payload.ts";
import { readBody } from "../../payload/read.ts";
import { scanJson } from "../../payload/scan.ts";

/** The last place that a stamp can hold, so a trial follows every request received so far. */
const TRIAL_SEQ = 9_999_999_999_999;

export interface TrialInput {
  source: string;
  /** Its body and headers, as the sender would post them. No signature is checked. */
  request: Request;
}

/** A body that goes through a source's schema and handler, and is not stored. */
interface Trial {
  source: string;
  payload: Payload;
  textOf(index: number): string;
  entryAt(index: number): Entry;
}

export async function openTrial(context: Context, input: TrialInput): Promise<Result<Trial>> {
  const { request } = input;
  const name = input.source.toLowerCase();
  const source = context.config.sources.get(name);
  if (!source) {
    const names = [...context.config.sources.keys()].join(", ");
    return refuse("unknown_source", `No source has this name. The sources are: ${names}.`);
  }
  const body = await readBody(request);
  if (!body.ok) return body;
  const payload = await decodeBody(body.value, request.headers, source);
  if (!payload.ok) return payload;

  const { text, layout } = payload.value;
  const receivedAt = context.now();
  const headers = keptHeaders(source, request.headers);
  const items = openItems(source, text, { layout, headers, receivedAt });
  return ok({
    source: name,
    payload: payload.value,
    textOf: items.textOf,
    entryAt: (itemIndex) => ({
      source: name,
      requestId: "",
      requestSeq: TRIAL_SEQ,
      itemIndex,
      attempt: 1,
      evaluation: evaluate(source, items.textOf(itemIndex), itemIndex, items),
      previous: null,
      deadlineAt: receivedAt + source.waitMs,
    }),
  });
}

/** A body with some of the items: NDJSON, unless the list had an envelope, which the handler may read. */
export function bodyOf(
  { payload: { text, layout }, textOf }: Trial,
  indexes: readonly number[],
): string {
  if (indexes.length === 0) return "";
  // JSON allows a line end only between tokens, so none of these is inside a string.
  const lines = indexes.map((index) =>
    textOf(index)
      .trim()
      .replace(/[\r\n]\s*/g, " "),
  );
  const path = layout.kind === "list" ? layout.path : [];
  const scan = path.length > 0 ? scanJson(text, path) : undefined;
  if (!scan?.ok || typeof scan.found !== "object") return `${lines.join("\n")}\n`;
  const { start, end } = scan.found;
  return `${text.slice(0, start)}[\n${lines.join(",\n")}\n]${text.slice(end)}`;
}
