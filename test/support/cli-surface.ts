import { Command } from "commander";
import { vi } from "vitest";

/** Stands for "any number" where a command takes a list of arguments. */
const MANY_ARGUMENTS = 9;

/** The program as the CLI's entry builds it, caught just before it would parse the arguments. */
async function loadProgram(): Promise<Command> {
  const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(undefined);
  await import("../../src/cli/main.ts");
  const [program] = parse.mock.contexts;
  parse.mockRestore();
  return program;
}

function linesOfCommand(command: Command, name = command.name()): string[] {
  return [
    `${name} ${command.usage()}`,
    ...command.options.map(({ flags }) => `${name} ${flags}`),
    ...command.commands.flatMap((child) => linesOfCommand(child, `${name} ${child.name()}`)),
  ];
}

/** A line for each command and each of its flags. */
export const cliSurface = (await loadProgram()).commands.flatMap((it) => linesOfCommand(it));

/**
 * The ways of calling the CLI that a line allows. Releases are compared by these, so that renaming
 * a placeholder, adding a short flag or making an argument optional does not count as a break.
 */
export function callsAllowedBy(line: string): string[] {
  const [command] = line.split(/ [-[<]/);
  const flags = line.match(/(?<= )--?[\w-]+/g);
  const placeholders = line.replace("[options]", "").match(/[[<]\S+/g) ?? [];
  const fewest = placeholders.filter((it) => it.startsWith("<")).length;
  const most = line.includes("...") ? MANY_ARGUMENTS : placeholders.length;
  const counts = Array.from({ length: most - fewest + 1 }, (_, extra) => fewest + extra);
  const starts = flags?.map((flag) => `${command} ${flag}`) ?? [command];
  return starts.flatMap((start) => counts.map((count) => start + " VALUE".repeat(count)));
}
