import { createInterface } from "node:readline/promises";
import { CommandError } from "../exit.ts";
import { plain } from "./output.ts";

const NOTHING_CHANGED = "Nothing was changed.";

/** Returns only if the operator agrees. With nobody to ask it refuses, so no script hangs. */
export async function confirm(question: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!canAsk()) {
    throw new CommandError(`${plain(question)} There is no terminal to ask on, so pass --yes.`);
  }
  if (!(await askYesOrNo(question))) throw new CommandError(NOTHING_CHANGED);
}

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** An empty answer is no. Ctrl-C and Ctrl-D end the command. */
export async function askYesOrNo(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(?:es)?$/i.test((await terminal.question(`${plain(question)} [y/N] `)).trim());
  } catch {
    process.stderr.write("\n");
    throw new CommandError(NOTHING_CHANGED);
  } finally {
    terminal.close();
  }
}
