import { type Change, type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import type { AnswerOf } from "../client/routes.ts";
import { CommandError } from "../exit.ts";
import { counted, print, report } from "../terminal/output.ts";
import { changeGroup, findGroup } from "./groups.ts";

type Resent = AnswerOf<"POST /v1/admin/dead-letters/resend"> & { remarks?: string[] };

interface ResendOptions extends ChangeOptions {
  group?: string;
  tenant?: string;
  yes?: boolean;
}

export const resendCommand = changeCommand("resend")
  .summary("call a destination again, with the same key and bytes")
  .description(
    "Queues a delivery again, or each one of a group. A destination that ignores the " +
      "Idempotency-Key acts twice if an earlier call did arrive, so ask it first.",
  )
  .argument("[key]", "a delivery's Idempotency-Key")
  .groupOption("every delivery of this group")
  .tenantOption("of the group, only this tenant's")
  .yesOption()
  .examples('sluice resend KEY -r "They lost it"', 'sluice resend -g GROUP -r "Outage is over"')
  .action(resend);

async function resend(key: string | undefined, options: ResendOptions): Promise<void> {
  if ((key === undefined) === (options.group === undefined)) {
    throw new CommandError("Give either a delivery's key or --group.");
  }
  const change = changeOf(options);
  const client = new Client(options);
  const { remarks = [], ...answer } = await (key === undefined
    ? resendGroup(client, change, options)
    : resendOne(client, change, key));
  report(options, answer, () => {
    print(`Queued ${counted(answer.resent, "delivery", "deliveries")}. See \`sluice deliveries\`.`);
    if (remarks.length > 0) print(...remarks);
  });
}

async function resendOne(client: Client, change: Change, key: string): Promise<Resent> {
  await client.call("POST /v1/admin/deliveries/{key}/resend", { ...change, key });
  return { resent: 1, hasMore: false };
}

async function resendGroup(
  client: Client,
  change: Change,
  options: ResendOptions,
): Promise<Resent> {
  const group = await findGroup(client, options.group ?? "", { tenant: options.tenant });
  if (group.kind !== "delivery") {
    throw new CommandError("That group is not of deliveries. Use `sluice replay retry --group`.");
  }
  const done = await changeGroup("Resend", group, options, async (members) => {
    const input = { ...change, ...members, kind: "delivery" } as const;
    const pass = await client.call("POST /v1/admin/dead-letters/resend", input);
    return { ...pass, changed: pass.resent };
  });
  return { resent: done.changed, hasMore: false, remarks: done.remarks };
}

export const markDeliveredCommand = changeCommand("mark-delivered")
  .summary("record that a delivery did arrive")
  .description(
    "Ends a delivery with no further call, once its destination confirms that it has it.",
  )
  .argument("<key>", "the delivery's Idempotency-Key")
  .examples('sluice mark-delivered KEY -r "Booked as entry 5521"')
  .action(async (key: string, options: ChangeOptions) => {
    const input = { ...changeOf(options), key };
    const client = new Client(options);
    const delivery = await client.call("POST /v1/admin/deliveries/{key}/mark-delivered", input);
    report(options, delivery, () => print(`The delivery is ${delivery.status}.`));
  });
