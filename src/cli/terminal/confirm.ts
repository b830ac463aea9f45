import { createInterface } from "node:readline/promises";
import { CommandError } from "../exit.ts";
import { plain } from "./output.ts";

/** Returns only if the operator agrees. With nobody to ask it refuses, so no script hangs. */
export async function confirm(question: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new CommandError(`${plain(question)} There is no terminal to ask on, so pass --yes.`);
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question(`${plain(question)} [y/N] `).catch(() => {
    process.stderr.write("\n");
    return "";
  });
  terminal.close();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new CommandError("Nothing was changed.");
}
