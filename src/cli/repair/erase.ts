import { MAX_SUBJECTS } from "../../base/limits.ts";
import { previewFacts, previewWarnings } from "../../formats/erasure-words.ts";
import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import type { AnswerOf } from "../client/routes.ts";
import { CommandError, EXIT } from "../exit.ts";
import { openTextFile, readLines } from "../files/text-file.ts";
import type { SluiceCommand } from "../terminal/arguments.ts";
import { confirm } from "../terminal/confirm.ts";
import { counted, note, print, printFields, report } from "../terminal/output.ts";
import { followErasure, showErasure } from "./erasures.ts";

interface SubjectOptions extends ChangeOptions {
  tenant?: string;
  file?: string;
  hashes?: boolean;
}

interface EraseOptions extends SubjectOptions {
  dryRun?: boolean;
  yes?: boolean;
  wait: number;
}

function subjectCommand(name: string): SluiceCommand {
  return changeCommand(name)
    .argument("[subjects...]", "exactly as the sources' `subject` reads them")
    .tenantOption("whose subjects they are, for sources with tenants")
    .option("-f, --file <file>", "one subject on each line, or - for standard input")
    .option("--hashes", "they are hashes, as an earlier erasure shows them");
}

export const eraseCommand = subjectCommand("erase")
  .summary("erase people's data, and keep it from coming back")
  .description(
    "Shows what it would touch, asks, and follows the erasure to its end. It cannot be undone " +
      "or cancelled. Exits with 2 if it failed, or met items whose subject it cannot tell.",
  )
  .option("--dry-run", "only show what it would do; needs no reason")
  .waitOption()
  .yesOption()
  .examples(
    "sluice erase customer-7 --dry-run",
    'sluice erase --file people.txt -r "Tickets 4411 to 4420"',
    'sluice erase --hashes --file hashes.txt -r "Repeated after a restore"',
  )
  .action(erase);

export const liftErasureCommand = subjectCommand("lift-erasure")
  .summary("store new data about erased people again")
  .description(
    "New items about these subjects are stored in full again. What was erased stays erased. " +
      "Exits with 2 if none of them was erased.",
  )
  .examples('sluice lift-erasure customer-7 -r "They have signed up again"')
  .action(async (given: string[], options: SubjectOptions) => {
    const input = { ...changeOf(options), ...(await subjectsOf(given, options)) };
    const answer = await new Client(options).call("POST /v1/admin/erasures/lift", input);
    const named = counted((input.subjects ?? input.hashes ?? []).length, "subject");
    report(options, answer, ({ lifted }) =>
      print(
        lifted > 0
          ? `Lifted for ${lifted} of ${named}. What was erased stays erased.`
          : "None of these subjects is erased, so nothing was changed.",
      ),
    );
    if (answer.lifted === 0) process.exitCode = EXIT.trouble;
  });

async function erase(given: string[], options: EraseOptions): Promise<void> {
  const change = options.dryRun ? undefined : changeOf(options);
  const named = await subjectsOf(given, options);
  const client = new Client(options);

  const trial = await client.call("POST /v1/admin/erasures", { ...named, dryRun: true });
  if (!change) return report(options, trial, showPreview);
  if (!options.json) showPreview(trial);
  const subjects = counted(trial.preview.subjects, "subject");
  await confirm(`Erase ${subjects} at ${client.url}? This cannot be undone.`, options);

  const started = await client.call("POST /v1/admin/erasures", { ...named, ...change });
  const { erasureId = "" } = started.erasure ?? {};
  note(`Started. It goes on if you leave: \`sluice erasures ${erasureId}\` follows it.`);
  const erasure = await followErasure(client, erasureId, options.wait);
  report(options, { preview: started.preview, erasure }, () => {
    print("");
    showErasure(erasure);
  });
}

async function subjectsOf(
  given: readonly string[],
  { file, hashes, tenant }: SubjectOptions,
): Promise<{ tenant?: string; subjects?: string[]; hashes?: string[] }> {
  const named = new Set(given);
  for await (const { text } of file === undefined ? [] : readLines(await openTextFile(file))) {
    if (named.add(text.trim()).size > MAX_SUBJECTS) break;
  }
  if (named.size === 0) throw new CommandError("Name a subject, or a file of them with --file.");
  if (named.size > MAX_SUBJECTS) {
    throw new CommandError(`Name at most ${counted(MAX_SUBJECTS, "subject")} at a time.`);
  }
  return { tenant, ...(hashes ? { hashes: [...named] } : { subjects: [...named] }) };
}

function showPreview({ preview }: AnswerOf<"POST /v1/admin/erasures">): void {
  printFields(previewFacts(preview));
  for (const warning of previewWarnings(preview)) print("", warning);
}
