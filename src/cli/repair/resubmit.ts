import { MAX_BODY_BYTES } from "../../base/limits.ts";
import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { follow } from "../client/follow.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { openTextFile, readText } from "../files/text-file.ts";
import { wholeNumber } from "../terminal/arguments.ts";
import { print, report } from "../terminal/output.ts";
import { rejectionOf } from "../terminal/phrases.ts";
import { effectsOf } from "../trials/preview.ts";

const RESUBMIT = "POST /v1/admin/requests/{requestId}/items/{index}/resubmit";

type Preview = NonNullable<AnswerOf<typeof RESUBMIT>["preview"]>;
type Item = AnswerOf<"GET /v1/admin/requests/{requestId}/items/{index}">;

interface ResubmitOptions extends ChangeOptions {
  file?: string;
  dryRun?: boolean;
  wait: number;
}

export const resubmitCommand = changeCommand("resubmit")
  .summary("run a rejected item again, with or without edits")
  .description(
    "Runs a rejected item again in its original place. An edit is kept beside the payload, " +
      "which never changes. An edit that has no effect leaves the item rejected, to be edited " +
      "again. Exits with 2 if the item is rejected again.",
  )
  .argument("<requestId>")
  .argument("<index>", "the item, counted from 0", wholeNumber)
  .option("-f, --file <file>", "the JSON to run in its place, or - for standard input")
  .option("--dry-run", "only show what it would do; needs no reason")
  .waitOption()
  .examples(
    "sluice payload REQUEST_ID 17 > item.json    # then edit it",
    "sluice resubmit REQUEST_ID 17 --file item.json --dry-run",
    'sluice resubmit REQUEST_ID 17 --file item.json -r "The sender confirmed the amount"',
  )
  .action(resubmit);

async function resubmit(requestId: string, index: number, options: ResubmitOptions): Promise<void> {
  const change = options.dryRun ? { dryRun: true } : changeOf(options);
  const client = new Client(options);
  const file = options.file === undefined ? undefined : await openTextFile(options.file);
  const edit = file && (await readText(file, MAX_BODY_BYTES));
  const input = { ...change, requestId, index, edit };
  const { preview } = await client.call(RESUBMIT, input);
  if (preview) {
    report(options, preview, showPreview);
    if (preview.outcome === "rejected") process.exitCode = EXIT.trouble;
    return;
  }

  const item = await follow(
    () => client.call("GET /v1/admin/requests/{requestId}/items/{index}", { requestId, index }),
    ({ isDue }) => !isDue,
    options.wait,
  );
  report(options, item, () => print(resultOf(item)));
  if (item.isDue || item.outcome === "waiting") process.exitCode = EXIT.unfinished;
  else if (item.outcome === "rejected") process.exitCode = EXIT.trouble;
}

function showPreview(preview: Preview): void {
  const { outcome, isEdited } = preview;
  const fate = outcome === "rejected" ? "stay a dead letter" : "leave the dead letters";
  print(
    `${isEdited ? "As edited" : "Unchanged"}, it would be ${outcome}, and ${fate}. Nothing was written.`,
    ...effectsOf(preview).filter(Boolean),
  );
}

function resultOf({ requestId, isDue, outcome, error }: Item): string {
  if (isDue) return `It is queued, and has not run yet. See \`sluice trace ${requestId}\`.`;
  if (outcome === "rejected" && error) return `Rejected again: ${rejectionOf(error)}`;
  return outcome ? `Its outcome is now: ${outcome}.` : "It has run, and is no longer rejected.";
}
