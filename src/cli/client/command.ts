import { Help, Option } from "commander";
import { SluiceCommand } from "../terminal/arguments.ts";

/** A command that speaks to a running Sluice. Its action passes its options to `new Client`. */
export function clientCommand(name: string): SluiceCommand {
  const heading = "Common options:";
  const options = [
    new Option("--url <url>", "the deployment, if not the local server").env("SLUICE_URL"),
    new Option("--env-file <file>", "take its tokens from this file, such as .env.deployed"),
    new Option("--json", "print JSON, for scripts"),
  ];
  const command = new SluiceCommand(name).configureHelp({
    // A command's own options are added after these, but the help lists them first.
    groupItems: (all, ...rest) => new Help().groupItems(all.toReversed(), ...rest),
  });
  for (const option of options) command.addOption(option.helpGroup(heading));
  return command.addHelpOption(new Option("-h, --help", "show this help").helpGroup(heading));
}
