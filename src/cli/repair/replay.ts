import { Argument } from "commander";
import { REPLAY_MODES } from "../../formats/replay.ts";
import { type ChangeOptions, changeCommand, changeOf } from "../client/change.ts";
import { Client } from "../client/client.ts";
import type { AnswerOf, InputOf } from "../client/routes.ts";
import { CommandError, EXIT } from "../exit.ts";
import type { Period } from "../terminal/arguments.ts";
import { confirm } from "../terminal/confirm.ts";
import { counted, note, print, printFields, report } from "../terminal/output.ts";
import { outcomesOf } from "../terminal/phrases.ts";
import { findGroup, membersOf } from "./groups.ts";
import { extentOf, followReplay, printErrors, prunedOf, showReplay } from "./replays.ts";

type Scope = InputOf<"POST /v1/admin/replays">;
type Mode = Scope["mode"];
type StartedReplay = AnswerOf<"POST /v1/admin/replays">;

interface ReplayOptions extends ChangeOptions, Period {
  source?: string;
  tenant?: string;
  request?: string[];
  group?: string;
  includeIgnored?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  wait: number;
}

export const replayCommand = changeCommand("replay")
  .summary("retry dead letters, or rebuild rows from stored payloads")
  .description(
    "Shows what it would touch, asks, and follows the replay to its end. Each item keeps its " +
      "original place, so none overwrites newer data.\n\n" +
      "retry: runs dead requests and rejected items again, after you have fixed the cause.\n" +
      "rebuild: runs finished payloads through today's handlers to refill rows. It repeats " +
      "no insert, add, once or call.",
  )
  .addArgument(new Argument("<mode>").choices(REPLAY_MODES))
  .sourceOption("only this source")
  .tenantOption()
  .periodOptions()
  .option("--request <requestIds...>", "only these requests")
  .groupOption("retry only this group", ["source", "includeIgnored"])
  .option("--include-ignored", "retry ignored items too")
  .option("--dry-run", "only show what it would do; needs no reason")
  .waitOption()
  .yesOption()
  .examples(
    "sluice replay retry --source purchases --dry-run",
    'sluice replay retry --group GROUP -r "The schema takes a missing currency now"',
    'sluice replay rebuild --source readings --from 7d -r "Fixed the unit"',
  )
  .action(replay);

async function replay(mode: Mode, options: ReplayOptions): Promise<void> {
  const change = options.dryRun ? undefined : changeOf(options);
  const client = new Client(options);
  const scope = await scopeOf(client, mode, options);

  const trial = await client.call("POST /v1/admin/replays", { ...scope, dryRun: true });
  const { preview } = trial;
  if (!change || preview.requests === 0) {
    report(options, trial, () => showPreview(mode, preview));
    if (preview.pruned > 0 || preview.sample?.outcomes.rejected) process.exitCode = EXIT.trouble;
    return;
  }
  if (!options.json) showPreview(mode, preview);
  const verb = mode === "retry" ? "Retry" : "Rebuild from";
  await confirm(`${verb} ${extentOf(preview)} at ${client.url}?`, options);

  // With its confirmation, the call covers only what was shown, and is safe to repeat.
  const input = { ...scope, ...change, confirmation: trial.confirmation };
  const started = await client.call("POST /v1/admin/replays", input, { persist: true });
  const { replayId = "" } = started.replay ?? {};
  note(`Started. It goes on if you leave: \`sluice cancel ${replayId}\` stops it.`);
  const outcome = await followReplay(client, replayId, options.wait);
  report(options, { preview, replay: outcome }, () => {
    print("");
    showReplay(outcome);
  });
}

async function scopeOf(client: Client, mode: Mode, options: ReplayOptions): Promise<Scope> {
  const { source, tenant, from, to, request: requestIds, includeIgnored } = options;
  if (options.group === undefined)
    return { mode, source, tenant, from, to, requestIds, includeIgnored };
  if (mode !== "retry") throw new CommandError("--group is for `sluice replay retry`.");
  const { kind, name, ...members } = membersOf(await findGroup(client, options.group, options));
  if (kind !== "delivery") return { mode, source: name, requestIds, ...members };
  throw new CommandError("That is a group of deliveries. Use `sluice resend --group`.");
}

function showPreview(mode: Mode, preview: StartedReplay["preview"]): void {
  const { sample, isLowerBound } = preview;
  const tried = sample?.items ? sample : null;
  printFields({
    [`To ${mode}`]: `${isLowerBound ? "at least " : ""}${extentOf(preview)}`,
    "Left out": prunedOf(preview.pruned, preview.prunedRequestIds),
    Sample: tried && `the oldest ${counted(tried.items, "item")}: ${outcomesOf(tried.outcomes)}`,
    "Its tables": tried && (tried.tables.join(", ") || "none"),
    "Its calls": tried?.calls,
  });
  printErrors(sample?.errors ?? []);
}
