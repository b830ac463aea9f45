import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import { moment, report } from "../terminal/output.ts";

export const auditCommand = clientCommand("audit")
  .summary("list who changed what, when and why")
  .description("Lists operators' changes, newest first. --json has the details of each.")
  .limitOption()
  .action(async (options: ListOptions) => {
    const paging = { list: "entries", limit: options.limit } as const;
    const page = await readPages(new Client(options), "GET /v1/admin/audit", {}, paging);
    const rows = page.entries.map(({ at, actor, action, subject, reason, details, database }) => ({
      at: moment(at),
      actor,
      action,
      subject: subject + (details.tenant ? ` for ${details.tenant}` : "") + partOf(details),
      ...(database && { database }),
      reason,
    }));
    report(options, page, () => printList("changes", page, rows));
  });

/** Which item of a request was changed, or which group of a source or destination. */
function partOf({ index, group, count }: Record<string, unknown>): string {
  if (group !== undefined) return `, ${count} of group ${group}`;
  return index === undefined ? "" : `, item ${index}`;
}
