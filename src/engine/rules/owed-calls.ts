import type { Action } from "../../define/actions.ts";
import type { Config } from "../../define/config.ts";
import type { SendAction } from "../../define/send-action.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { ItemError } from "../../formats/outcomes.ts";
import type { Evaluation } from "./evaluate.ts";

export interface AskedCall {
  action: SendAction;
  /** The key of the `once` that it stands in, if any. */
  businessKey: string | null;
}

export interface OwedCall {
  key: string;
  destination: string;
  name: string | null;
  body: string;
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
    if (overtaken.size > 0 && action.ifStale === "drop") continue;
    calls.push({ key, destination, name: action.name, body: action.body });
  }
  return calls;
}
