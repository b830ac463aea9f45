import { writeFile } from "node:fs/promises";
import { messageOf } from "../../base/errors.ts";
import { stringifyJson } from "../../base/json.ts";
import { limitsInWords, MAX_BODY_BYTES, MAX_EXPORT_ITEMS } from "../../base/limits.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import { findSource } from "../client/sources.ts";
import { CommandError, EXIT } from "../exit.ts";
import { atFileLine } from "../files/csv-file.ts";
import { type Batch, openItemFile } from "../files/item-file.ts";
import { counted, note, print, printTable, report } from "../terminal/output.ts";
import { rejectionOf, rowOf } from "../terminal/phrases.ts";

type Reconciliation = AnswerOf<"POST /v1/admin/sources/{source}/reconcile">;

const KINDS = ["missing", "differing", "extra", "unprocessed", "rejected"] as const;

interface ReconcileOptions extends ClientOptions {
  source?: string;
  tenant?: string;
  header?: Record<string, string>;
  table?: string;
  from?: string[];
  to?: string[];
  missing?: string;
}

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export const reconcileCommand = clientCommand("reconcile")
  .summary("compare the tables with the sender's own export")
  .description(
    "Runs an export through the deployed schema and handler, and lists the rows that are " +
      "missing, differing or extra. It changes nothing. Exits with 2 if it finds anything.",
  )
  .argument("<file>", "NDJSON, JSON or CSV as the source takes it, or - for standard input")
  .sourceOption()
  .tenantOption("whose export it is, if the source has tenants")
  .option("--table <table>", "also list this table's rows that the export lacks")
  .option("--from <column=value>", "only rows from this key part on; may be repeated", repeated)
  .option("--to <column=value>", "only rows up to and with this key part; likewise", repeated)
  .option("--missing <file>", "write the items that are safe to send again to this new file")
  .headerOption()
  .examples(
    "sluice reconcile export.ndjson -s purchases --missing lost.ndjson",
    "sluice reconcile march.ndjson -s readings --table readings --from at=2026-03-01T00:00Z",
  )
  .action(reconcile);

async function reconcile(filePath: string, options: ReconcileOptions): Promise<void> {
  const client = new Client(options);
  const source = await findSource(client, options.source);
  const file = await openItemFile(filePath, source, options.header);
  // One request, because any item of an export may overrule any other.
  const batch = await file.whole(MAX_EXPORT_ITEMS);
  if (!batch) {
    const limits = limitsInWords({ bytes: MAX_BODY_BYTES, items: MAX_EXPORT_ITEMS });
    throw new CommandError(
      `${file.name} is too large to reconcile: an export may have ${limits}, with a bucket or ` +
        "without. Split it by key, so that all the items about one row stay in one part.",
    );
  }
  const { tenant, table, from, to } = options;
  const { resend, ...answer } = await client.call(
    "POST /v1/admin/sources/{source}/reconcile",
    { source: source.name, tenant, table, from, to },
    { body: batch.body, headers: batch.headers },
  );
  answer.rejected = answer.rejected.map((it) => atFileLine(it, batch.items[it.index]?.line));
  report(options, answer, () => show(answer, batch));
  if (!answer.clean) process.exitCode = EXIT.trouble;

  const resendable = counted(answer.counts.resendable, "item");
  if (options.missing) {
    await save(options.missing, resend);
    note(`Wrote ${resendable} to ${options.missing}, for \`sluice send\`.`);
  } else if (resend) {
    note(`Sending ${resendable} again would help. --missing FILE writes them out.`);
  }
}

/** Never over another file: a typing mistake could name the export itself. */
async function save(filePath: string, text: string): Promise<void> {
  try {
    await writeFile(filePath, text, { flag: "wx" });
  } catch (error) {
    throw new CommandError(`Cannot write ${filePath} as a new file. ${messageOf(error)}`);
  }
}

function show(answer: Omit<Reconciliation, "resend">, { items }: Batch): void {
  const { counts } = answer;
  const details = {
    missing: answer.missing.map(rowOf),
    differing: answer.differing.map(differenceOf),
    extra: answer.extra.map(rowOf),
    unprocessed: answer.unprocessed.map(() => "its add, send or once never ran"),
    rejected: answer.rejected.map(rejectionOf),
  };
  const rows = KINDS.flatMap((finding) =>
    answer[finding].map(({ index }, position) => ({
      finding,
      line: index === null ? null : items[index]?.line,
      detail: details[finding][position],
    })),
  );
  printTable(rows);
  if (rows.length > 0) print("");
  const found = KINDS.filter((kind) => counts[kind] > 0).map((kind) =>
    counted(counts[kind], kind, kind),
  );
  const compared = `${counted(counts.items, "item")} about ${counted(counts.rows, "row")}`;
  print(`Compared ${compared}: ${found.join(", ") || "clean"}.`);
  if (KINDS.some((kind) => answer[kind].length < counts[kind])) {
    note("Only the first of each kind are listed.");
  }
}

function differenceOf({ columns, newer, ...row }: Reconciliation["differing"][number]): string {
  const differences = columns.map(
    ({ column, expected, actual }) =>
      `${column} is ${stringifyJson(actual)}, and ${stringifyJson(expected)} in the export`,
  );
  return `${rowOf(row)}: ${differences.join("; ")}${newer ? ` (the ${newer} is newer)` : ""}`;
}
