import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, printList } from "../client/pages.ts";
import { EXIT } from "../exit.ts";
import { type Cell, moment, note, print, report } from "../terminal/output.ts";
import {
  type DeadLetterPage,
  describeGroup,
  findGroup,
  readGroups,
  readMembers,
} from "./groups.ts";

export const deadCommand = clientCommand("dead")
  .summary("group dead letters by cause, or list those of one group")
  .description(
    "Groups rejected items, dead requests and dead deliveries by cause, largest first. " +
      "`replay retry`, `resend` and `discard` take a group's id. Exits with 2 if there are any.",
  )
  .argument("[group]", "list the dead letters of this group, oldest first")
  .sourceOption("only groups of this source")
  .tenantOption()
  .destinationOption("only groups of this destination")
  .periodOptions()
  .limitOption()
  .examples("sluice dead --from 2h", "sluice dead GROUP --limit 5")
  .action((id: string | undefined, options: ListOptions) =>
    id === undefined ? listGroups(options) : listMembers(id, options),
  );

async function listGroups(options: ListOptions): Promise<void> {
  const { source, tenant, destination, from, to, limit } = options;
  const page = await readGroups(
    new Client(options),
    { source, tenant, destination, from, to },
    limit,
  );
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

async function listMembers(id: string, options: ListOptions): Promise<void> {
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
  const tenant = letter.tenant && { tenant: letter.tenant };
  return { received: moment(letter.receivedAt), ...tenant, ...names[letter.kind], message };
}
