import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import { moment, print, report } from "../terminal/output.ts";
import { senderOf } from "../terminal/phrases.ts";

export const snapshotsCommand = clientCommand("snapshots")
  .summary("list the snapshots whose deletes are held")
  .description("Lists the snapshots that have deleted nothing, and why, newest first.")
  .sourceOption("only this source")
  .tenantOption()
  .limitOption()
  .examples("sluice snapshots --source products")
  .action(async (options: ListOptions) => {
    const paging = { list: "snapshots", limit: options.limit } as const;
    const query = { source: options.source, tenant: options.tenant };
    const page = await readPages(new Client(options), "GET /v1/admin/snapshots", query, paging);
    const rows = page.snapshots.map(({ receivedAt, requestId, snapshot, ...request }) => ({
      received: moment(receivedAt),
      request: requestId,
      source: senderOf(request),
      why: snapshot?.hold?.message,
    }));
    report(options, page, () => printList("held snapshots", page, rows));
  });

export const confirmSnapshotCommand = changeCommand("confirm-snapshot")
  .summary("let a held snapshot delete the rows that it lacks")
  .description("Lets a held snapshot delete. The row of an item that was rejected goes too.")
  .argument("<requestId>")
  .examples('sluice confirm-snapshot REQUEST_ID -r "They did drop that range"')
  .action(async (requestId: string, options: ChangeOptions) => {
    const route = "POST /v1/admin/snapshots/{requestId}/confirm";
    const request = await new Client(options).call(route, { ...changeOf(options), requestId });
    const next = `\`sluice requests ${request.requestId}\` will say how many rows it deleted.`;
    report(options, request, () => print(`The snapshot is confirmed, and queued. ${next}`));
  });

export const dismissSnapshotCommand = changeCommand("dismiss-snapshot")
  .summary("end a snapshot's hold, and keep the rows that it lacks")
  .description("Ends a hold. The snapshot's items stay applied, and it deletes no more rows.")
  .argument("<requestId>")
  .examples('sluice dismiss-snapshot REQUEST_ID -r "The export was cut short"')
  .action(async (requestId: string, options: ChangeOptions) => {
    const route = "POST /v1/admin/snapshots/{requestId}/dismiss";
    const request = await new Client(options).call(route, { ...changeOf(options), requestId });
    report(options, request, () =>
      print("The snapshot is dismissed. The rows that it lacks stay."),
    );
  });
