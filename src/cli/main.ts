#!/usr/bin/env node
import { Command } from "commander";
import { CommandError } from "./command-error.ts";
import { auditCommand } from "./commands/audit.ts";
import { deadCommand } from "./commands/dead.ts";
import { deliveriesCommand } from "./commands/deliveries.ts";
import { deployCommand } from "./commands/deploy.ts";
import { devCommand } from "./commands/dev.ts";
import { discardCommand } from "./commands/discard.ts";
import { doctorCommand } from "./commands/doctor.ts";
import { drillCommand } from "./commands/drill.ts";
import { initCommand } from "./commands/init.ts";
import { migrateCommand } from "./commands/migrate.ts";
import { pauseCommand, resumeCommand } from "./commands/pause.ts";
import { payloadCommand } from "./commands/payload.ts";
import { previewCommand } from "./commands/preview.ts";
import { reconcileCommand } from "./commands/reconcile.ts";
import { replayCommand } from "./commands/replay.ts";
import { cancelCommand, replaysCommand } from "./commands/replays.ts";
import { requestsCommand } from "./commands/requests.ts";
import { markDeliveredCommand, resendCommand } from "./commands/resend.ts";
import { resubmitCommand } from "./commands/resubmit.ts";
import { resetStampCommand, rowCommand } from "./commands/row.ts";
import { sendCommand } from "./commands/send.ts";
import { sourcesCommand } from "./commands/sources.ts";
import { statusCommand } from "./commands/status.ts";
import { tailCommand } from "./commands/tail.ts";
import { traceCommand } from "./commands/trace.ts";
import { manifest, requireRecentNode } from "./package.ts";

const program = new Command("sluice")
  .description("Set up, run and operate a Sluice ingest inbox.")
  .version(manifest.version)
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .addHelpText("after", "\n`sluice COMMAND --help` has each command's options and examples.")
  .hook("preAction", requireRecentNode);

program.commandsGroup("Project:");
program.addCommand(initCommand());
program.addCommand(devCommand());
program.addCommand(migrateCommand());
program.addCommand(drillCommand());
program.addCommand(deployCommand());

program.commandsGroup("Data:");
program.addCommand(previewCommand());
program.addCommand(sendCommand());

program.commandsGroup("Look:");
program.addCommand(statusCommand());
program.addCommand(tailCommand());
program.addCommand(deadCommand());
program.addCommand(traceCommand());
program.addCommand(rowCommand());
program.addCommand(requestsCommand());
program.addCommand(payloadCommand());
program.addCommand(deliveriesCommand());
program.addCommand(replaysCommand());
program.addCommand(auditCommand());
program.addCommand(sourcesCommand());
program.addCommand(reconcileCommand());
program.addCommand(doctorCommand());

program.commandsGroup("Repair:");
program.addCommand(pauseCommand());
program.addCommand(resumeCommand());
program.addCommand(replayCommand());
program.addCommand(cancelCommand());
program.addCommand(resubmitCommand());
program.addCommand(discardCommand());
program.addCommand(resendCommand());
program.addCommand(markDeliveredCommand());
program.addCommand(resetStampCommand());

// The reader of a pipe has seen enough, as `head` has.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommandError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
