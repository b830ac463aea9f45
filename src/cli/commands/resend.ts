import type { Command } from "commander";
import type { FullDelivery } from "../api.ts";
import { type ChangeOptions, changeCommand, changeOf } from "../change.ts";
import { Client, path } from "../client.ts";
import { CommandError } from "../command-error.ts";
import { confirm, yesOption } from "../confirm.ts";
import { describeGroup, findGroup, groupOption, readMembers } from "../groups.ts";
import { counted, examples, print, report } from "../output.ts";
import { withProgress } from "../progress.ts";

interface ResendOptions extends ChangeOptions {
  group?: string;
  yes?: boolean;
}

export function resendCommand(): Command {
  return changeCommand("resend")
    .summary("call a destination again, with the same key and bytes")
    .description(
      "Queues a delivery again, or each one of a group. A destination that ignores the " +
        "Idempotency-Key acts twice if an earlier call did arrive, so ask it first.",
    )
    .argument("[key]", "a delivery's Idempotency-Key")
    .addOption(groupOption("every delivery of this group"))
    .addOption(yesOption())
    .addHelpText(
      "after",
      examples('sluice resend KEY -r "They lost it"', 'sluice resend -g GROUP -r "Outage is over"'),
    )
    .action(resend);
}

async function resend(key: string | undefined, options: ResendOptions): Promise<void> {
  if ((key === undefined) === (options.group === undefined)) {
    throw new CommandError("Give either a delivery's key or --group.");
  }
  const body = changeOf(options);
  const client = new Client(options);
  const keys = key === undefined ? await confirmedKeys(client, options) : [key];
  await withProgress("Queueing deliveries", keys.length, async (progress) => {
    // Each one leaves its group, so after an interruption the same command takes the rest.
    for (const [position, each] of keys.entries()) {
      await client.json(path`/v1/admin/deliveries/${each}/resend`, { body });
      progress.update(position + 1);
    }
  });
  const queued = counted(keys.length, "delivery", "deliveries");
  report(options, { queued: keys }, () => print(`Queued ${queued}. See \`sluice deliveries\`.`));
}

async function confirmedKeys(client: Client, options: ResendOptions): Promise<string[]> {
  const group = await findGroup(client, options.group ?? "", {});
  if (group.kind !== "delivery") {
    throw new CommandError("That group is not of deliveries. Use `sluice replay retry --group`.");
  }
  await confirm(`Resend ${describeGroup(group)}?`, options);
  const { deadLetters } = await readMembers(client, group, Infinity);
  return deadLetters.flatMap(({ key }) => key ?? []);
}

export function markDeliveredCommand(): Command {
  return changeCommand("mark-delivered")
    .summary("record that a delivery did arrive")
    .description(
      "Ends a delivery with no further call, once its destination confirms that it has it.",
    )
    .argument("<key>", "the delivery's Idempotency-Key")
    .addHelpText("after", examples('sluice mark-delivered KEY -r "Booked as entry 5521"'))
    .action(async (key: string, options: ChangeOptions) => {
      const body = changeOf(options);
      const route = path`/v1/admin/deliveries/${key}/mark-delivered`;
      const delivery = await new Client(options).json<FullDelivery>(route, { body });
      report(options, delivery, () => print(`The delivery is ${delivery.status}.`));
    });
}
