import { openTrial, type TrialInput } from "../admin/trials/open-trial.ts";
import { ok, type Result, refuse } from "../base/errors.ts";
import {
  type Action,
  changesTable,
  everyAction,
  isWrite,
  type WriteAction,
} from "../define/actions.ts";
import type { TargetTable } from "../define/target-table.ts";
import type { Context } from "../engine/context.ts";
import type { Evaluation } from "../engine/rules/evaluate.ts";
import type { CallContent } from "../formats/delivery.ts";
import { NO_SUBJECT } from "../formats/erasure.ts";
import type { Rejection } from "../formats/outcomes.ts";
import { rowId } from "../formats/row-id.ts";

/** Every run processes them all, and there are about a dozen runs. */
const MAX_ITEMS = 1000;

export interface DatasetWrite extends WriteAction {
  index: number;
  isInOnce: boolean;
}

/** One of the user's files. */
export interface Sample {
  source: string;
  /** A request with these of its items. The same items make the same request. */
  requestOf(indexes: readonly number[]): Promise<Request>;
}

/** What a drill may move, repeat and send apart from the rest: one item, or a whole snapshot. */
export interface Part {
  sample: Sample;
  indexes: number[];
}

/** The user's samples, with each item evaluated. Items are numbered on from one sample to the next. */
export interface Dataset {
  sources: string[];
  itemCount: number;
  /** They leave out the items that ask for nothing, which can make no difference. */
  parts: Part[];
  rejected: (Rejection & { index: number })[];
  /** The items that ask for something, and in which their source's `subject` finds nothing. */
  withoutSubject: number[];
  targets: TargetTable[];
  /** By row id, in the samples' order. */
  writes: Map<string, DatasetWrite[]>;
  /** The `contentOf` sends that ask to be dropped when stale, and so depend on order by design. */
  droppable: Set<string>;
}

export async function readDataset(
  context: Context,
  inputs: readonly TrialInput[],
): Promise<Result<Dataset>> {
  const parts: Part[] = [];
  const items: Evaluation[] = [];
  const withoutSubject: number[] = [];
  for (const [number, input] of inputs.entries()) {
    const read = await readSample(context, input, number, MAX_ITEMS - items.length);
    if (!read.ok) return read;
    parts.push(...read.value.parts);
    withoutSubject.push(...read.value.withoutSubject.map((index) => items.length + index));
    items.push(...read.value.items);
  }
  const actions = items.flatMap((item) => everyAction(item.actions));
  const writes = items.flatMap((item, index) => writesOf(item.actions, index));
  const droppable = actions.flatMap((action) =>
    action.kind === "send" && action.ifStale === "drop" ? contentOf(action) : [],
  );
  return ok({
    sources: [...new Set(parts.map(({ sample }) => sample.source))],
    itemCount: items.length,
    parts,
    rejected: items.flatMap(({ rejection }, index) => (rejection ? { index, ...rejection } : [])),
    withoutSubject,
    targets: [...new Set(actions.filter(changesTable).map(({ table }) => table))],
    writes: Map.groupBy(writes, ({ table, key }) => rowId(table, key)),
    droppable: new Set(droppable),
  });
}

async function readSample(
  context: Context,
  input: TrialInput,
  number: number,
  maxItems: number,
): Promise<Result<{ parts: Part[]; items: Evaluation[]; withoutSubject: number[] }>> {
  const settings = context.config.sources.get(input.source.toLowerCase());
  // A file cannot hold an event id that comes in a header, so each request is given one.
  const id = settings?.event?.id;
  const headersOf = (name: unknown): Headers => {
    const headers = new Headers(input.request.headers);
    if (typeof id === "object" && "header" in id) headers.set(id.header, `drill-${number}-${name}`);
    return headers;
  };
  const request = new Request(input.request, { headers: headersOf("sample") });
  const trial = await openTrial(context, { ...input, request });
  if (!trial.ok) return trial;
  const { source, itemCount, payload, evaluate } = trial.value;
  if (itemCount > maxItems) {
    return refuse("too_many_items", `A drill takes ${MAX_ITEMS} items in all, and these are more.`);
  }

  const entries = await evaluate(0, itemCount);
  const items = entries.map(({ evaluation }) => evaluation);
  const active = items.flatMap(({ actions }, index) => (actions.length > 0 ? index : []));
  if (active.length === 0) return refuse("invalid_body", nothingToDrill(source, items));
  const sample: Sample = {
    source,
    async requestOf(indexes) {
      const headers = headersOf(indexes[0]);
      headers.delete("content-length");
      const body = await payload.bodyOf(indexes);
      return new Request(request.url, { method: "POST", headers, body });
    },
  };
  const lists = settings?.snapshot ? [[...items.keys()]] : active.map((index) => [index]);
  const withoutSubject = active.filter((index) => entries[index]?.subject === NO_SUBJECT);
  return ok({ parts: lists.map((indexes) => ({ sample, indexes })), items, withoutSubject });
}

export function contentOf({ method, path, body }: Omit<CallContent, "format">): string {
  return JSON.stringify([method, path, body]);
}

function writesOf(actions: readonly Action[], index: number): DatasetWrite[] {
  const outsideOnce = everyAction(actions.filter(changesTable));
  return everyAction(actions)
    .filter(isWrite)
    .map((action) => ({ ...action, index, isInOnce: !outsideOnce.includes(action) }));
}

function nothingToDrill(source: string, items: readonly Evaluation[]): string {
  const first = items.find(({ rejection }) => rejection)?.rejection;
  const reason = first
    ? `The first to be rejected: ${[first.pointer, first.message].filter(Boolean).join(" ")}`
    : "If the source reads an event's type from a header, give that with --header.";
  return `No item of the sample for ${source} asks for an action. ${reason}`;
}
