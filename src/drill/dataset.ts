import { openTrial, type TrialInput } from "../admin/trials/open-trial.ts";
import { ok, type Result, refuse } from "../base/errors.ts";
import { type Action, everyAction, isWrite, type WriteAction } from "../define/actions.ts";
import type { Context } from "../engine/context.ts";
import type { Rejection } from "../formats/outcomes.ts";
import { rowId } from "../formats/row-id.ts";

/** Every run processes them all, and there are about a dozen runs. */
const MAX_ITEMS = 1000;

export interface DatasetWrite extends WriteAction {
  index: number;
  isInOnce: boolean;
}

/** The user's sample file, with each item evaluated. */
export interface Dataset {
  source: string;
  itemCount: number;
  /** The items that ask for something. The others can make no difference. */
  active: number[];
  rejected: (Rejection & { index: number })[];
  /** By row id, in the sample's order. */
  writes: Map<string, DatasetWrite[]>;
  /** The bodies of sends that ask to be dropped when stale, and so depend on order by design. */
  droppable: Set<string>;
  /** A request with these items. The same items make the same request. */
  requestOf(indexes: readonly number[]): Promise<Request>;
}

export async function readDataset(context: Context, input: TrialInput): Promise<Result<Dataset>> {
  // A file cannot hold an event id that comes in a header, so each request is given one.
  const id = context.config.sources.get(input.source)?.event?.id;
  const headersOf = (name: string): Headers => {
    const headers = new Headers(input.request.headers);
    if (typeof id === "object" && "header" in id) headers.set(id.header, `drill-${name}`);
    return headers;
  };
  const request = new Request(input.request, { headers: headersOf("sample") });
  const trial = await openTrial(context, { ...input, request });
  if (!trial.ok) return trial;
  const { source, itemCount, payload, evaluate } = trial.value;
  if (itemCount > MAX_ITEMS) {
    const detail = `A sample may have ${MAX_ITEMS} items, and this has ${itemCount}.`;
    return refuse("too_many_items", detail);
  }

  const entries = await evaluate(0, itemCount);
  const items = entries.map(({ itemIndex: index, evaluation }) => ({ index, ...evaluation }));
  const active = items.filter(({ actions }) => actions.length > 0).map(({ index }) => index);
  const rejected = items.flatMap(({ index, rejection }) =>
    rejection ? { index, ...rejection } : [],
  );
  if (active.length === 0) return refuse("invalid_body", nothingToDrill(rejected[0]));
  const writes = items.flatMap(({ index, actions }) => writesOf(actions, index));
  const droppable = items
    .flatMap(({ actions }) => everyAction(actions))
    .flatMap((action) => (action.kind === "send" && action.ifStale === "drop" ? action.body : []));
  return ok({
    source,
    itemCount: itemCount,
    active,
    rejected,
    writes: Map.groupBy(writes, ({ table, key }) => rowId(table, key)),
    droppable: new Set(droppable),
    async requestOf(indexes) {
      const headers = headersOf(String(indexes[0]));
      headers.delete("content-length");
      const body = await payload.bodyOf(indexes);
      return new Request(request.url, { method: "POST", headers, body });
    },
  });
}

function writesOf(actions: readonly Action[], index: number): DatasetWrite[] {
  return everyAction(actions)
    .filter(isWrite)
    .map((action) => ({ ...action, index, isInOnce: !actions.includes(action) }));
}

function nothingToDrill(first: Rejection | undefined): string {
  const reason = first
    ? `The first to be rejected: ${[first.pointer, first.message].filter(Boolean).join(" ")}`
    : "If the source reads an event's type from a header, give that with --header.";
  return `No item of the sample asks for an action. ${reason}`;
}
