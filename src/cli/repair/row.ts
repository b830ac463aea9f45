import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import type { SluiceCommand } from "../terminal/arguments.ts";
import { moment, print, printFields, printSection, report } from "../terminal/output.ts";
import { cellsOf, rowOf } from "../terminal/phrases.ts";

function withRowArguments(command: SluiceCommand): SluiceCommand {
  return command
    .argument("<table>", "a target's table, by its name in SQL")
    .argument("<key...>", "COLUMN=VALUE for each key column, or the value of the only one")
    .option("--database <binding>", "the database, if several have this row");
}

export const rowCommand = withRowArguments(clientCommand("row"))
  .summary("show a row, and the request that last wrote it")
  .description("Shows a row and who last wrote or removed it. Exits with 2 if there is no row.")
  .examples("sluice row purchases 7", "sluice row readings device_id=p1 at=2026-03-01T10:00Z")
  .action(async (table: string, key: string[], options: ClientOptions & { database?: string }) => {
    const query = { table, key, database: options.database };
    const trace = await new Client(options).call("GET /v1/admin/trace/row", query);
    report(options, trace, show);
    if (trace.row === null) process.exitCode = EXIT.trouble;
  });

function show({ row, writers, awaited, ...key }: AnswerOf<"GET /v1/admin/trace/row">): void {
  printFields({
    Row: rowOf(key),
    Database: key.database,
    Holds: row ? cellsOf(row) : "nothing: there is no such row",
    Awaited: awaited ? "an item is waiting for it" : null,
  });
  printSection(
    writers.map(
      ({ action, receivedAt, source, requestId, index, eventId, stampColumn, columns }) => ({
        last: action,
        received: moment(receivedAt),
        source,
        request: requestId ?? "pruned",
        item: `${index}`,
        event: eventId,
        stamp: stampColumn,
        columns: columns?.join(", "),
      }),
    ),
  );
}

export const resetStampCommand = withRowArguments(changeCommand("reset-stamp"))
  .summary("let the next write to a row apply, whatever its version")
  .description(
    "Clears a row's stamp, its tombstone and its scope's mark, as when a wrong version has frozen it. The next " +
      "write applies even if it is an old one, so have the right one sent at once.",
  )
  .examples('sluice reset-stamp purchases 7 -r "Sent with sequence 9e15"')
  .action(async (table: string, key: string[], options: ChangeOptions & { database?: string }) => {
    const body = { ...changeOf(options), table, key, database: options.database };
    const client = new Client(options);
    const reset = await client.call("POST /v1/admin/rows/reset-stamp", body);
    report(options, reset, () => print(`The next write to ${rowOf(reset)} will apply.`));
  });
