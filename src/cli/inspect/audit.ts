import type { Command } from "commander";
import { Client, type ClientOptions, clientCommand } from "../client/client.ts";
import { limitOption, printList, readPages } from "../client/pages.ts";
import { moment, report } from "../terminal/output.ts";

export function auditCommand(): Command {
  return clientCommand("audit")
    .summary("list who changed what, when and why")
    .description("Lists operators' changes, newest first. --json has the details of each.")
    .addOption(limitOption())
    .action(async (options: ClientOptions & { limit: number }) => {
      const paging = { list: "entries", limit: options.limit } as const;
      const page = await readPages(new Client(options), "GET /v1/admin/audit", {}, paging);
      const rows = page.entries.map(({ at, actor, action, subject, reason }) => ({
        at: moment(at),
        actor,
        action,
        subject,
        reason,
      }));
      report(options, page, () => printList("changes", page, rows));
    });
}
