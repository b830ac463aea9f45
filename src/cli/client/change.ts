import { Option } from "commander";
import { CommandError } from "../exit.ts";
import type { SluiceCommand } from "../terminal/arguments.ts";
import type { ClientOptions } from "./client.ts";
import { clientCommand } from "./command.ts";

export interface ChangeOptions extends ClientOptions {
  reason?: string;
  actor?: string;
}

/** A command that changes something, and so goes into the audit log. */
export function changeCommand(name: string): SluiceCommand {
  return clientCommand(name)
    .option("-r, --reason <text>", "why, for the audit log (required)")
    .addOption(new Option("--actor <name>", "who, if not your login name").env("SLUICE_ACTOR"));
}

export interface Change {
  reason: string;
  actor?: string;
}

/** The fields that every change sends. Call it before asking the operator anything. */
export function changeOf({ reason, actor }: ChangeOptions): Change {
  if (!reason?.trim()) throw new CommandError("Say why with --reason, for the audit log.");
  return { reason, actor: actor || process.env.USER || process.env.USERNAME || undefined };
}

/** Returns the one option that was given, and refuses none or several. */
export function chosenOption<Name extends string>(
  options: Partial<Record<NoInfer<Name>, string>>,
  names: readonly Name[],
): [name: Name, value: string] {
  const [name, ...others] = names.filter((each) => options[each] !== undefined);
  if (name && others.length === 0) return [name, options[name] ?? ""];
  throw new CommandError(`Give exactly one of ${names.map((each) => `--${each}`).join(", ")}.`);
}
