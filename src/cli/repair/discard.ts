import { Option } from "commander";
import { type ChangeOptions, changeCommand, changeOf, chosenOption } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { type Period, wholeNumber } from "../terminal/arguments.ts";
import { counted, print, report } from "../terminal/output.ts";
import { changeGroup, findGroup } from "./groups.ts";

interface DiscardOptions extends ChangeOptions, Period {
  request?: string;
  item?: number;
  delivery?: string;
  group?: string;
  tenant?: string;
  yes?: boolean;
}

const SINGLE = ["request", "delivery"];

export const discardCommand = changeCommand("discard")
  .summary("give up on dead letters")
  .description(
    "Gives up on a rejected item, a dead request, a delivery or a whole group. They stop " +
      "counting as dead letters, and retention may then remove them.",
  )
  .option("--request <requestId>", "a dead request, or the request of --item")
  .addOption(
    new Option("--item <index>", "one rejected item of --request")
      .argParser(wholeNumber)
      .conflicts(["group", "delivery"]),
  )
  .option("--delivery <key>", "a delivery")
  .groupOption("every dead letter of this group")
  .tenantOption("of the group, only this tenant's", SINGLE)
  .periodOptions(SINGLE)
  .yesOption()
  .examples(
    'sluice discard --request REQUEST_ID --item 17 -r "Sent again as evt_1043"',
    'sluice discard --group GROUP --to 2026-03-01 -r "Test data"',
  )
  .action(async (options: DiscardOptions) => {
    const { remarks = [], ...answer } = await discard(options);
    report(options, answer, () =>
      print(`Discarded ${counted(answer.discarded, "dead letter")}.`, ...remarks),
    );
  });

async function discard(
  options: DiscardOptions,
): Promise<{ discarded: number; queued?: number; remarks?: string[] }> {
  const [kind, id] = chosenOption(options, ["request", "delivery", "group"]);
  const change = changeOf(options);
  const client = new Client(options);
  if (kind === "delivery") {
    await client.call("POST /v1/admin/deliveries/{key}/discard", { ...change, key: id });
    return { discarded: 1 };
  }
  if (kind === "request") {
    const request = { ...change, requestId: id };
    const index = options.item;
    await (index === undefined
      ? client.call("POST /v1/admin/requests/{requestId}/discard", request)
      : client.call("POST /v1/admin/requests/{requestId}/items/{index}/discard", {
          ...request,
          index,
        }));
    return { discarded: 1 };
  }

  const group = await findGroup(client, id, options);
  const done = await changeGroup("Discard", group, options, async (members) => {
    const pass = await client.call("POST /v1/admin/dead-letters/discard", {
      ...change,
      ...members,
    });
    return { ...pass, changed: pass.discarded };
  });
  return { discarded: done.changed, queued: done.queued, remarks: done.remarks };
}
