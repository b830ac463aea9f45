import { MAX_ITEMS } from "../../base/limits.ts";
import { describeCall } from "../../formats/delivery.ts";
import { SUBJECT_REMARKS } from "../../formats/erasure-words.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import { findSource } from "../client/sources.ts";
import { EXIT } from "../exit.ts";
import { atFileLine } from "../files/csv-file.ts";
import { openItemFile } from "../files/item-file.ts";
import { wholeNumber } from "../terminal/arguments.ts";
import { counted, note, print, printTable, report } from "../terminal/output.ts";
import { cellsOf, outcomesOf, rejectionOf, rowOf, snapshotOf } from "../terminal/phrases.ts";

type PreviewItem = AnswerOf<"POST /v1/admin/sources/{source}/preview">["items"][number];

interface PreviewOptions extends ClientOptions {
  source?: string;
  tenant?: string;
  header?: Record<string, string>;
  limit: number;
}

export const previewCommand = clientCommand("preview")
  .summary("show what a file would do, and write nothing")
  .description(
    "Runs the start of a file through the deployed schema and handler, against today's rows. " +
      "It needs no signature. Exits with 2 if an item would be rejected.",
  )
  .argument("<file>", "NDJSON, JSON or CSV, or - for standard input")
  .sourceOption()
  .tenantOption("whose file it is, if the source has tenants")
  .headerOption()
  .option("-n, --limit <items>", "how many items to try, up to 1,000", wholeNumber, 100)
  .examples(
    "sluice preview march.ndjson --source readings",
    "sluice preview issue.json -s github -H 'X-GitHub-Event: issues' -H 'X-GitHub-Delivery: 1'",
  )
  .action(preview);

async function preview(filePath: string, options: PreviewOptions): Promise<void> {
  const client = new Client(options);
  const source = await findSource(client, options.source);
  const file = await openItemFile(filePath, source, options.header);
  // One request, because an item's outcome depends on the items before it.
  const batch = await file.head(Math.min(options.limit || Infinity, MAX_ITEMS));
  const answer = await client.call(
    "POST /v1/admin/sources/{source}/preview",
    { source: source.name, tenant: options.tenant },
    { body: batch.body, headers: batch.headers },
  );
  const items = answer.items.map((item) => {
    const line = batch.items[item.index]?.line;
    return { line, ...item, error: item.error && atFileLine(item.error, line) };
  });

  // The start of a snapshot lacks the rest, so it says nothing of what the whole would delete.
  const snapshot = items.length < file.itemCount ? undefined : answer.snapshot;

  report(options, { ...answer, items, snapshot }, () => {
    printTable(
      items.flatMap((item) =>
        effectsOf(item).map((effect, position) => ({
          item: position === 0 ? item.index : "",
          line: position === 0 ? item.line : "",
          outcome: position === 0 ? item.outcome : "",
          effect,
        })),
      ),
    );
    print("", `Would be ${outcomesOf(answer.counts)}. Nothing was written.`);
    if (snapshot) print(snapshotOf(snapshot));
  });
  if (items.length < file.itemCount) {
    note(`That is the first ${items.length} of ${counted(file.itemCount, "item")}.`);
    if (source.snapshot) note("`sluice reconcile` lists, as extra, the rows that it would delete.");
  }
  if (answer.counts.rejected > 0 || snapshot?.hold) process.exitCode = EXIT.trouble;
}

export function effectsOf(item: PreviewItem): string[] {
  const { error, waitsFor, rows, calls, flagged, subjectState = "named" } = item;
  const effects = [
    error && rejectionOf(error),
    waitsFor && `waits for ${rowOf(waitsFor)}`,
    ...rows.map(({ action, values, ...row }) => {
      const columns = Object.entries(values).filter(([column]) => !(column in row.key));
      const settings = cellsOf(Object.fromEntries(columns));
      return `${action} ${rowOf(row)}${settings && `: ${settings}`}`;
    }),
    ...calls.map((call) => `send to ${call.destination}: ${describeCall(call)}`),
    flagged && `flagged: once(${flagged.join(", ")}) was used for other effects`,
    SUBJECT_REMARKS[subjectState],
  ].filter((effect) => effect !== null);
  return effects.length > 0 ? effects : [""];
}
