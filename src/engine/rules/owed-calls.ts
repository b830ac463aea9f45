import { type Action, everyAction, GUARDED_BY, isWrite } from "../../define/actions.ts";
import type { Config } from "../../define/config.ts";
import type { SendAction } from "../../define/send-action.ts";
import { type CallContent, ROW_ORDER_KEY_PREFIX } from "../../formats/delivery.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { rowId } from "../../formats/row-id.ts";
import type { Evaluation } from "./evaluate.ts";

export interface AskedCall {
  action: SendAction;
  /** The key of the `once` that it stands in, if any. */
  businessKey: string | null;
}

export interface OwedCall extends CallContent {
  key: string;
  destination: string;
  name: string | null;
  orderKey: string | null;
  memo?: string | null;
  /** A later call replaces this one if it has the same topic, and all of these columns. */
  topic?: string;
  topicColumns?: string[];
}

interface PlannedItem {
  source: string;
  evaluation: Evaluation;
  /** Its writes that a newer one has overtaken, in whole or in part. */
  overtaken: ReadonlySet<Action>;
}

/** The calls that an item owes, once its writes are decided. */
export function owedCalls(
  asked: readonly AskedCall[],
  { source, evaluation, overtaken }: PlannedItem,
  { destinations }: Pick<Config, "destinations">,
): OwedCall[] {
  const calls: OwedCall[] = [];
  for (const { action, businessKey } of asked) {
    const [destination] = [...destinations].find(([, known]) => known === action.destination) ?? [];
    if (!destination) {
      const message = "List the destination in createWorker's `destinations`.";
      throw new ItemError("invalid_action", message);
    }
    // Only data goes into the key, so a replay or a restored database derives the same one.
    const cause = businessKey ? ["once", businessKey] : ["event", source, evaluation.event?.key];
    const key = fingerprint([cause, destination, action.name]);
    if (calls.some((call) => call.key === key)) {
      throw new ItemError("invalid_action", `A second send to ${destination} needs its own name.`);
    }
    const { name, method, path, format, body, orderKey, memo, about } = action;
    const call = { key, destination, name, method, path, format, body, orderKey, memo };
    if (action.ifStale === "keep") {
      calls.push(call);
      continue;
    }
    const beside = actionsBeside(evaluation.actions, businessKey);
    if (about && (!beside.includes(about) || about.kind === "send" || about.kind === "once")) {
      const message = "The about of a send must be a write that the handler returns beside it.";
      throw new ItemError("invalid_action", message);
    }
    const isStale = about ? overtaken.has(about) : overtaken.size > 0;
    if (!isStale) calls.push(replaceable(call, about ? [about] : beside));
  }
  return calls;
}

/** The actions that surely run when a send does: those of any other `once` may be skipped. */
function actionsBeside(actions: readonly Action[], businessKey: string | null): Action[] {
  return actions.flatMap((action) => {
    if (action.kind !== "once") return action;
    const holdsSend = everyAction([action]).some(
      (inner) => inner.kind === "once" && inner.key === businessKey,
    );
    return holdsSend ? actionsBeside(action.actions, businessKey) : [];
  });
}

/**
 * Says what a `drop` call is about. A later call about the same rows is newer, or it would not have
 * been owed. Calls about one row share an order key, so an older one that stays cannot arrive last.
 */
function replaceable(call: OwedCall, actions: readonly Action[]): OwedCall {
  const writes = actions.filter(isWrite).filter(({ kind }) => GUARDED_BY[kind] === "stamp");
  const rows = writes.map(({ table, key }) => [rowId(table, key), table.stamp?.name ?? null]);
  if (rows.length === 0) return call;
  const { destination, name, method, path } = call;
  // These methods name what they change, whichever rows the item happens to write first.
  const subject = path !== null && method !== "POST" && method !== "GET" ? path : rows[0]?.[0];
  const orderKey = call.orderKey ?? ROW_ORDER_KEY_PREFIX + fingerprint([name, subject]);
  const distinctRows = [...new Set(rows.map((row) => JSON.stringify(row)))].sort();
  const columns = writes.flatMap(({ kind, table, values }) =>
    kind === "remove" ? table.name : Object.keys(values).map((column) => `${table.name}.${column}`),
  );
  return {
    ...call,
    orderKey,
    topic: fingerprint([destination, orderKey, name, method, path, distinctRows]),
    topicColumns: [...new Set(columns)],
  };
}
