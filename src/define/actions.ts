import { isOverBytes, MAX_KEY_BYTES } from "../base/limits.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { ItemError } from "../formats/outcomes.ts";
import { type Cell, rowId } from "../formats/row-id.ts";
import type { EncodedVersion } from "../formats/version.ts";
import { effectOfSend, type SendAction } from "./send-action.ts";
import type { KeyColumns, TargetColumn, TargetTable } from "./target-table.ts";

export const WRITE_KINDS = ["upsert", "update", "insert", "add", "remove"] as const;

/** What names a row or a scope, already in the form that D1 stores. */
interface ActionCells extends EncodedVersion {
  table: TargetTable;
  key: readonly Cell[];
  /** The other columns that it sets, or adds to, by their names in SQL. */
  values: Readonly<Record<string, Cell>>;
  /** The cells that come from other tables. Each is null until it is filled in. */
  lookups?: readonly LookupCell[];
}

/** A change to one row. */
export interface WriteAction extends ActionCells {
  kind: (typeof WRITE_KINDS)[number];
}

/** `column` gets the value of `take` in the row of `from` that has `key`. */
export interface LookupCell {
  column: TargetColumn;
  from: KeyColumns;
  key: readonly Cell[];
  take: TargetColumn;
  /** The column of `from` that Sluice fills with the item's tenant. */
  tenant?: TargetColumn;
  ifMissing: "wait" | "null";
}

/** Makes the rows of a scope exactly these. Its own cells are the scope's, and other key cells are null. */
export interface ReplaceAction extends ActionCells {
  kind: "replace";
  /** Upserts, each with the scope's cells and the version. */
  rows: readonly WriteAction[];
}

export type TableAction = WriteAction | ReplaceAction;

export interface OnceAction {
  kind: "once";
  /** The business key, as a JSON array of texts. */
  key: string;
  actions: readonly Action[];
}

/** What a handler asks for. Make one with a target, a destination or `once`. */
export type Action = TableAction | SendAction | OnceAction;

/** Lists may nest and hold blanks, so that `condition && action` needs no filter. */
export type Actions = Action | readonly Actions[] | false | null | undefined;

type KeyPart = string | number | bigint;

/**
 * What keeps each kind of action from taking effect twice. A stamp also orders it, so a rebuild may
 * run it again. One that only the ledger guards needs an event or a `once`, whose entry is kept for good.
 */
export const GUARDED_BY: Record<Action["kind"], "stamp" | "key" | "ledger"> = {
  upsert: "stamp",
  update: "stamp",
  remove: "stamp",
  replace: "stamp",
  insert: "key",
  once: "key",
  add: "ledger",
  send: "ledger",
};

export function needsLedger({ kind }: Action): boolean {
  return GUARDED_BY[kind] === "ledger";
}

export function listActions(actions: Actions): Action[] {
  // `flat` is slow, and most handlers return a plain list.
  if (Array.isArray(actions) && actions.every(isAction)) return actions.filter(Boolean);
  const list: unknown[] = [actions as unknown].flat(Number.POSITIVE_INFINITY).filter(Boolean);
  if (list.every(isAction)) return list;
  throw new ItemError(
    "invalid_action",
    list.some((entry) => entry instanceof Promise)
      ? "The handler returned a promise. Handlers must be synchronous."
      : "The handler returned something that is not an action.",
  );
}

function isAction(value: unknown): value is Action {
  return Object.hasOwn(GUARDED_BY, (value as Partial<Action> | null)?.kind ?? "");
}

/**
 * Runs the actions only the first time that this business key is seen, by any event or source.
 *
 * @example
 * once(["paid", event.purchaseId], [entries.insert(entry), accounting.send(entry)]);
 */
export function once(key: KeyPart | readonly KeyPart[], actions: Actions): Action {
  const parts: unknown[] = [key].flat();
  const isPart = (part: unknown): boolean =>
    typeof part === "string" ? part !== "" : typeof part === "bigint" || Number.isFinite(part);
  // A blank part would make one key of many facts, and swallow all but the first.
  if (parts.length === 0 || !parts.every(isPart)) {
    throw new ItemError(
      "invalid_action",
      "Each part of the key of once() must be text or a number.",
    );
  }
  const texts = parts.map(String);
  checkKeySize(texts, "once()");
  return { kind: "once", key: JSON.stringify(texts), actions: listActions(actions) };
}

export function checkKeySize(key: readonly Cell[], owner: string): void {
  // JSON spends at most six bytes on a character, so nearly every key passes unserialised.
  const chars = key.reduce<number>((sum, cell) => sum + String(cell).length + 1, 0);
  if (chars * 6 <= MAX_KEY_BYTES || !isOverBytes(JSON.stringify(key), MAX_KEY_BYTES)) return;
  const message = `The key of ${owner} is over the limit of ${MAX_KEY_BYTES} bytes.`;
  throw new ItemError("too_large", `${message} Use a shorter one, such as its hash.`);
}

/** The actions, and all those inside a `once` or a `replace`. */
export function everyAction(actions: readonly Action[]): readonly Action[] {
  if (!actions.some(({ kind }) => kind === "once" || kind === "replace")) return actions;
  return actions.flatMap((action) => {
    if (action.kind === "once") return [action, ...everyAction(action.actions)];
    return action.kind === "replace" ? [action, ...action.rows] : [action];
  });
}

/** The same actions with each that names a table changed, also inside a `once` or a `replace`. */
export function mapTableActions(
  actions: readonly Action[],
  change: <Some extends TableAction>(action: Some) => Some,
): Action[] {
  // A send's `about` is one of the other actions, and must still be that afterwards.
  const changed = new Map<Action, Action>();
  const map = (action: Action): Action => {
    if (action.kind === "once") return { ...action, actions: action.actions.map(map) };
    if (action.kind === "send") return { ...action, about: action.about && map(action.about) };
    const next =
      changed.get(action) ??
      (action.kind === "replace"
        ? { ...change(action), rows: action.rows.map(change) }
        : change(action));
    changed.set(action, next);
    return next;
  };
  return actions.map(map);
}

export function isWrite(action: Action): action is WriteAction {
  return changesTable(action) && action.kind !== "replace";
}

export function changesTable(action: Action): action is TableAction {
  return action.kind !== "send" && action.kind !== "once";
}

/** What a `once` would do, versions aside: two events about one fact differ in those. */
export function effectsFingerprint({ actions }: OnceAction): string {
  const effects = everyAction(actions).map((action) => {
    if (action.kind === "once") return [action.kind, action.key];
    if (action.kind === "send") return effectOfSend(action);
    const { table, key, values, lookups = [] } = action;
    const lookedUp = lookups.map((lookup) => rowId(lookup.from, lookup.key));
    return [action.kind, table.name, key, values, ...lookedUp];
  });
  return fingerprint(effects);
}
