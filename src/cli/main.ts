#!/usr/bin/env node
import { Command } from "commander";
import { CommandError, EXIT } from "./exit.ts";
import { auditCommand } from "./inspect/audit.ts";
import { deliveriesCommand } from "./inspect/deliveries.ts";
import { doctorCommand } from "./inspect/doctor.ts";
import { payloadCommand } from "./inspect/payload.ts";
import { requestsCommand } from "./inspect/requests.ts";
import { sourcesCommand } from "./inspect/sources.ts";
import { statusCommand } from "./inspect/status.ts";
import { tailCommand } from "./inspect/tail.ts";
import { traceCommand } from "./inspect/trace.ts";
import { migrateCommand } from "./migrate/migrate.ts";
import { manifest, requireRecentNode } from "./package.ts";
import { deployCommand } from "./project/deploy.ts";
import { devCommand } from "./project/dev.ts";
import { initCommand } from "./project/init.ts";
import { deadCommand } from "./repair/dead.ts";
import { discardCommand } from "./repair/discard.ts";
import { eraseCommand, liftErasureCommand } from "./repair/erase.ts";
import { erasuresCommand } from "./repair/erasures.ts";
import { issueKeyCommand, keysCommand, revokeKeyCommand } from "./repair/keys.ts";
import { pauseCommand, resumeCommand } from "./repair/pause.ts";
import { replayCommand } from "./repair/replay.ts";
import { cancelCommand, replaysCommand } from "./repair/replays.ts";
import { markDeliveredCommand, resendCommand } from "./repair/resend.ts";
import { resubmitCommand } from "./repair/resubmit.ts";
import { resetStampCommand, rowCommand } from "./repair/row.ts";
import {
  confirmSnapshotCommand,
  dismissSnapshotCommand,
  snapshotsCommand,
} from "./repair/snapshots.ts";
import { tryNowCommand } from "./repair/try-now.ts";
import { sendCommand } from "./send/send.ts";
import { drillCommand } from "./trials/drill.ts";
import { previewCommand } from "./trials/preview.ts";
import { reconcileCommand } from "./trials/reconcile.ts";

const program = new Command("sluice")
  .description("Set up, run and operate a Sluice ingest inbox.")
  .version(manifest.version)
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .addHelpText("after", "\n`sluice COMMAND --help` has each command's options and examples.")
  .hook("preAction", requireRecentNode);

program.commandsGroup("Project:");
program.addCommand(initCommand);
program.addCommand(devCommand);
program.addCommand(migrateCommand);
program.addCommand(drillCommand);
program.addCommand(deployCommand);

program.commandsGroup("Data:");
program.addCommand(previewCommand);
program.addCommand(sendCommand);

program.commandsGroup("Look:");
program.addCommand(statusCommand);
program.addCommand(tailCommand);
program.addCommand(deadCommand);
program.addCommand(snapshotsCommand);
program.addCommand(traceCommand);
program.addCommand(rowCommand);
program.addCommand(requestsCommand);
program.addCommand(payloadCommand);
program.addCommand(deliveriesCommand);
program.addCommand(replaysCommand);
program.addCommand(erasuresCommand);
program.addCommand(auditCommand);
program.addCommand(sourcesCommand);
program.addCommand(reconcileCommand);
program.addCommand(doctorCommand);

program.commandsGroup("Repair:");
program.addCommand(pauseCommand);
program.addCommand(resumeCommand);
program.addCommand(tryNowCommand);
program.addCommand(replayCommand);
program.addCommand(cancelCommand);
program.addCommand(resubmitCommand);
program.addCommand(discardCommand);
program.addCommand(resendCommand);
program.addCommand(markDeliveredCommand);
program.addCommand(confirmSnapshotCommand);
program.addCommand(dismissSnapshotCommand);
program.addCommand(resetStampCommand);
program.addCommand(eraseCommand);
program.addCommand(liftErasureCommand);

program.commandsGroup("Tenants:");
program.addCommand(keysCommand);
program.addCommand(issueKeyCommand);
program.addCommand(revokeKeyCommand);

// Exit quietly when the reader of a pipe closes it early, as `head` does.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommandError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = EXIT.error;
}
