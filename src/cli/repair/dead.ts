import type { Command } from "commander";
import { Client, type ClientOptions, clientCommand } from "../client/client.ts";
import { limitOption, printList } from "../client/pages.ts";
import { sourceOption } from "../client/sources.ts";
import { EXIT } from "../exit-code.ts";
import { destinationOption, fromOption, toOption } from "../terminal/arguments.ts";
import { type Cell, examples, moment, note, print, report } from "../terminal/output.ts";
import type { DeadLetterPage } from "./groups.ts";
import { describeGroup, findGroup, type Period, readGroups, readMembers } from "./groups.ts";

interface DeadOptions extends ClientOptions, Period {
  source?: string;
  destination?: string;
  limit: number;
}

export function deadCommand(): Command {
  return clientCommand("dead")
    .summary("group dead letters by cause, or list those of one group")
    .description(
      "Groups rejected items, dead requests and dead deliveries by cause, largest first. " +
        "`replay retry`, `resend` and `discard` take a group's id. Exits with 2 if there are any.",
    )
    .argument("[group]", "list the dead letters of this group, oldest first")
    .addOption(sourceOption("only groups of this source"))
    .addOption(destinationOption("only groups of this destination"))
    .addOption(fromOption())
    .addOption(toOption())
    .addOption(limitOption())
    .addHelpText("after", examples("sluice dead --from 2h", "sluice dead GROUP --limit 5"))
    .action((id: string | undefined, options: DeadOptions) =>
      id === undefined ? listGroups(options) : listMembers(id, options),
    );
}

async function listGroups(options: DeadOptions): Promise<void> {
  const { source, destination, from, to, limit } = options;
  const page = await readGroups(new Client(options), { source, destination, from, to }, limit);
  const rows = page.groups.map(({ group, count, kind, name, newestAt, cause }) => ({
    group,
    count,
    kind,
    of: name,
    newest: moment(newestAt),
    cause,
  }));
  report(options, page, () => {
    printList("dead letters", page, rows);
    if (rows.length > 0) note("`sluice dead GROUP` lists the dead letters of a group.");
  });
  if (rows.length > 0) process.exitCode = EXIT.trouble;
}

async function listMembers(id: string, options: DeadOptions): Promise<void> {
  const client = new Client(options);
  const group = await findGroup(client, id, options);
  const page = await readMembers(client, group, options.limit);
  report(options, page, () => {
    print(describeGroup(group), "");
    printList("dead letters", page, page.deadLetters.map(memberRow));
  });
  process.exitCode = EXIT.trouble;
}

function memberRow(letter: DeadLetterPage["deadLetters"][number]): Record<string, Cell> {
  const { requestId: request, index, eventId: event, key, message } = letter;
  const names = {
    item: { request, item: `${index}`, event },
    request: { request },
    delivery: { delivery: key },
  };
  return { received: moment(letter.receivedAt), ...names[letter.kind], message };
}
