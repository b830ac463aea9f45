import { z } from "zod";
import { messageOf } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import { DAY_MS } from "../../base/time.ts";
import {
  type Action,
  changesTable,
  everyAction,
  listActions,
  needsLedger,
} from "../../define/actions.ts";
import { checkNeedsNoTenant } from "../../define/for-tenant.ts";
import { lift } from "../../define/schema-version.ts";
import { type EventOptions, type ItemContext, nameOf } from "../../define/selector.ts";
import { checkSnapshotActions } from "../../define/snapshot-options.ts";
import type { Source } from "../../define/source.ts";
import { CANNOT_RUN_MESSAGE, ERASED_ITEM } from "../../formats/erasure.ts";
import { ItemError, type Rejection, rejection } from "../../formats/outcomes.ts";
import type { ContextReads, EventContext } from "./context-reads.ts";
import { type EventIdentity, identify } from "./event.ts";
import { confineToTenant } from "./tenant.ts";
import { refuseRounded, validate } from "./validate.ts";

/** How far an instant version may lead its receipt. One further ahead would freeze its row. */
const MAX_CLOCK_LEAD_MS = DAY_MS;

/** What an item asks for. With no rejection and no actions, it is ignored. */
export interface Evaluation {
  /** `reads` is what its handler read of its request's headers and envelope, which `context` has. */
  event: (EventIdentity & { context: EventContext; reads: ContextReads }) | null;
  actions: readonly Action[];
  rejection: Rejection | null;
}

/** What the items of one request and envelope share. */
export interface RequestContext {
  itemContext: ItemContext;
  eventContext: EventContext;
  isList: boolean;
  receivedAt: number;
}

/** An item's JSON, and why its row of CSV or its reply cannot be read, if it cannot. */
interface ItemText {
  text: string;
  fault?: { message: string; member?: string };
}

/** An item as JSON gives it. Without `raw`, it is too broken for anything to be read from it. */
export interface ParsedItem {
  text: string;
  raw?: unknown;
  unreadable: Rejection | undefined;
}

const ERASED = rejection("erased", CANNOT_RUN_MESSAGE);

export function parseItem({ text, fault }: ItemText): ParsedItem {
  if (text === ERASED_ITEM) return { text, unreadable: ERASED };
  const pointer = fault?.member === undefined ? null : pointerOf({ path: [fault.member] });
  const unreadable = fault && rejection("invalid", fault.message, pointer);
  if (unreadable && pointer === null) return { text, unreadable };
  try {
    return { text, raw: parseJson(text), unreadable };
  } catch (error) {
    return { text, unreadable: rejection("invalid_json", messageOf(error)) };
  }
}

/** Runs the user's code on one item. It reads no table, and whatever it throws rejects the item. */
export function evaluate(
  source: Source,
  { text, raw, unreadable }: ParsedItem,
  index: number,
  { itemContext: context, eventContext, isList, receivedAt }: RequestContext,
): Evaluation {
  if (raw === undefined && unreadable) return rejected(null, unreadable);

  let event: Evaluation["event"] = null;
  try {
    if (source.event) {
      const identity = identify(source.event, raw, context, isList ? index : null);
      event = { ...identity, context: eventContext, reads: {} };
      // An event with no type goes on to the schema, which can say what is wrong with it.
      const isUnwanted = event.type !== null && source.event.types?.includes(event.type) === false;
      if (isUnwanted) return { event, actions: [], rejection: null };
      if (event.key === null) return rejected(event, missingId(source.event));
      if (event.hasUnusableScope) {
        // The ledger can tell its copies from other events only if the scope is part of the item.
        const key = typeof source.event.scope === "string" ? event.key : null;
        return rejected({ ...event, key }, MISSING_SCOPE);
      }
    }
    if (unreadable) return rejected(event, unreadable);
    const current = source.schemaVersion ? lift(source.schemaVersion, raw, context) : raw;
    const { result: parsed, rounded } = validate(source.schema, current, text);
    if (!parsed.success) return rejected(event, invalid(parsed.error));
    const asked = event
      ? eventContext.watch((given) => listActions(source.handle(parsed.data, given)), event.reads)
      : listActions(source.handle(parsed.data, context));
    const actions = context.tenant === undefined ? asked : confineToTenant(asked, context.tenant);
    checkTargets(actions, source);
    if (source.snapshot) checkSnapshotActions(source.snapshot, actions, context);
    checkActions(actions, event !== null, context.tenant, receivedAt);
    refuseRounded(actions, rounded);
    return { event, actions, rejection: null };
  } catch (error) {
    const code = error instanceof ItemError ? error.code : "handler_error";
    // As when a handler parses the envelope. Zod's own message is a page of JSON.
    const message = error instanceof z.ZodError ? listIssues(error.issues) : messageOf(error);
    return rejected(event, rejection(code, message));
  }
}

export function rejected(event: Evaluation["event"], reason: Rejection): Evaluation {
  return { event, actions: [], rejection: reason };
}

function missingId({ id }: EventOptions): Rejection {
  const field = nameOf(id);
  const fault = field ? `The event has no id in ${field}.` : "The event has no id.";
  const remedy = `One is an integer, or text of up to ${MAX_IDENTIFIER_CHARS} characters.`;
  return rejection("missing_event_id", `${fault} ${remedy}`);
}

const MISSING_SCOPE = rejection(
  "missing_event_id",
  `The event's scope is missing, or is no integer or text of up to ${MAX_IDENTIFIER_CHARS} ` +
    "characters. Check `event.scope`.",
);

/** The first issue gives the pointer, so its message needs none. */
function invalid({ issues }: z.ZodError): Rejection {
  const [first, ...others] = issues;
  const message = [first?.message, listIssues(others)].filter(Boolean).join("; ");
  return rejection("invalid", message, first && pointerOf(first));
}

function listIssues(issues: z.ZodError["issues"]): string {
  const lines = issues.map((issue) => [pointerOf(issue), issue.message].filter(Boolean).join(": "));
  return lines.join("; ");
}

function pointerOf({ path }: { path: readonly PropertyKey[] }): string {
  return path
    .map((name) => `/${String(name).replaceAll("~", "~0").replaceAll("/", "~1")}`)
    .join("");
}

/** The doctor, the trace and the sweep of waiters would not know a target that is not listed. */
function checkTargets(actions: readonly Action[], { tables }: Source): void {
  for (const action of tables ? everyAction(actions) : []) {
    if (!changesTable(action) || tables?.includes(action.table)) continue;
    const message = `List the target of ${action.table.name} in the source's \`targets\`.`;
    throw new ItemError("invalid_action", message);
  }
}

function checkActions(
  actions: readonly Action[],
  isEvent: boolean,
  tenant: string | undefined,
  receivedAt: number,
): void {
  const unguarded = !isEvent && actions.find(needsLedger);
  if (unguarded) {
    throw new ItemError(
      "invalid_action",
      `${unguarded.kind}() would repeat on a redelivery. Put it inside once(), or set \`event\`.`,
    );
  }
  for (const action of everyAction(actions)) {
    if (!changesTable(action)) continue;
    if (tenant === undefined) checkNeedsNoTenant(action);
    if ((action.versionTimeMs ?? 0) > receivedAt + MAX_CLOCK_LEAD_MS) {
      const message = "The version is more than a day after the receipt. Check the sender's clock.";
      throw new ItemError("future_version", message);
    }
  }
}
