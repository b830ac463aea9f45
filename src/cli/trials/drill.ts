import { resolve } from "node:path";
import { stringifyJson } from "../../base/json.ts";
import { MAX_BODY_BYTES } from "../../base/limits.ts";
import { requestLineOf } from "../../formats/delivery.ts";
import { CommandError, EXIT } from "../exit.ts";
import { openTextFile, readText } from "../files/text-file.ts";
import { findDatabase } from "../migrate/migrations.ts";
import { type ProjectOptions, projectCommand, readProject } from "../project/project.ts";
import { counted, print, printHeading, printTable, report } from "../terminal/output.ts";
import { outcomesOf, rejectionOf, rowOf } from "../terminal/phrases.ts";
import { type DrillInput, type DrillReport, runDrill } from "./drill-worker.ts";

type Drill = DrillReport["drills"][number];

/** Lines of one list. `--json` has them all. */
const MAX_SHOWN = 10;

const TITLES: Record<Drill["name"], string> = {
  twice: "delivered twice",
  shuffled: "delayed and shuffled",
  crashed: "crashed in mid-processing",
};

interface DrillOptions extends ProjectOptions {
  header?: Record<string, string>;
  migrations?: string;
  seed?: string;
  tenant?: string;
  json?: boolean;
}

export const drillCommand = projectCommand("drill")
  .summary("check that a source survives duplicates, disorder and crashes")
  .description(
    "Runs samples through your sources on a throwaway local database: plainly, delivered " +
      "twice, delayed and shuffled, and crashed at each call to D1. It needs no server and " +
      "calls no destination. Exits with 2 if the rows or the calls owed come out otherwise.",
  )
  .argument("<source>", "the source's name")
  .argument("<file>", "up to 1,000 items as the source takes them, or - for standard input")
  .argument(
    "[more...]",
    "further pairs of a source and a file, in the order in which they happened",
  )
  .option("--seed <file>", "SQL that inserts the rows from which every run starts")
  .headerOption()
  .tenantOption("whose samples they are, if a source has tenants (default: 1)")
  .databaseOption("the D1 binding, if there are several and it is not DB")
  .option("--migrations <folder>", "make the tables from these migrations, such as another app's")
  .option("--json", "print JSON, for scripts")
  .examples(
    "sluice drill purchases sample.ndjson",
    "sluice drill products catalogue.csv orders events.ndjson --seed rows.sql",
    "sluice drill github issues.ndjson -H 'X-GitHub-Event: issues'",
  )
  .action(async (source: string, filePath: string, more: string[], options: DrillOptions) => {
    if (more.length % 2 > 0)
      throw new CommandError(`The source ${more.at(-1)} needs a file after it.`);
    const inputs = [await readSample(source, filePath, options)];
    for (let at = 0; at < more.length; at += 2) {
      inputs.push(await readSample(more[at] ?? "", more[at + 1] ?? "", options));
    }
    const seed = options.seed && (await readText(await openTextFile(options.seed)));
    const project = await readProject(options);
    const database = {
      ...findDatabase(project, options.database),
      ...(options.migrations && { migrations_dir: resolve(options.migrations) }),
    };
    const answer = await runDrill(project, database, inputs, seed);
    report(options, answer, show);
    if (!answer.passed) process.exitCode = EXIT.trouble;
  });

async function readSample(
  source: string,
  path: string,
  options: DrillOptions,
): Promise<DrillInput> {
  // One character past the limit is enough for the Worker to refuse it.
  const body = await readText(await openTextFile(path), MAX_BODY_BYTES + 1);
  return { source, tenant: options.tenant, body, headers: options.header ?? {} };
}

function show(answer: DrillReport): void {
  const { drills, rejected } = answer;
  const sample = `${counted(answer.items, "item")} about ${counted(answer.rows, "row")}`;
  print(
    `${answer.sources.join(", ")}: ${sample}. Delivered plainly: ${outcomesOf(answer.counts)}.`,
    "",
  );
  printTable(
    drills.map(({ name, runs, passed }) => ({
      drill: TITLES[name],
      runs,
      result: passed ? "same" : "DIFFERENT",
    })),
  );
  for (const drill of drills) {
    printSome(`When ${TITLES[drill.name]}`, differencesOf(drill));
  }
  printSome(
    "Likely cause",
    Object.entries(answer.causes).map(([cause, remedy]) => `${cause}: ${remedy}`),
  );
  printSome(
    "Rejected, and so not drilled",
    rejected.map((rejection) => `item ${rejection.index}: ${rejectionOf(rejection)}`),
  );
  printSome(
    "Naming no subject, so that no erasure would find them",
    answer.withoutSubject.map((index) => `item ${index}`),
  );
  if (answer.passed && answer.contestedRows === 0) {
    print("", "No two items write one row differently, so order was hardly put to the test.");
    print("If your sender ever changes or corrects a row, add such items to the sample.");
  }
  print("", answer.passed ? "Passed." : "Failed.");
}

function differencesOf({ rows, calls }: Drill): string[] {
  const stateOf = (cells: object | null): string => (cells ? stringifyJson(cells) : "no row");
  return [
    ...rows.map(({ expected, actual, items, cause, ...row }) => {
      const writers = items.length > 0 ? `; items ${items.join(", ")}` : "";
      return `${rowOf(row)}: ${stateOf(actual)}, not ${stateOf(expected)} (${cause}${writers})`;
    }),
    ...calls.map(
      ({ destination, body, expected, actual, cause, ...call }) =>
        `${counted(actual, "call")} to ${destination}, not ${expected}: ${requestLineOf(call)} ${body} (${cause})`,
    ),
  ];
}

function printSome(heading: string, lines: readonly string[]): void {
  if (lines.length === 0) return;
  printHeading(heading);
  print(...lines.slice(0, MAX_SHOWN));
  if (lines.length > MAX_SHOWN) print(`and ${lines.length - MAX_SHOWN} more`);
}
