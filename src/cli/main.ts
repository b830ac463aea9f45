#!/usr/bin/env node
import { Command } from "commander";
import { CommandError } from "./command-error.ts";
import { deployCommand } from "./commands/deploy.ts";
import { devCommand } from "./commands/dev.ts";
import { doctorCommand } from "./commands/doctor.ts";
import { initCommand } from "./commands/init.ts";
import { migrateCommand } from "./commands/migrate.ts";
import { reconcileCommand } from "./commands/reconcile.ts";
import { sendCommand } from "./commands/send.ts";
import { statusCommand } from "./commands/status.ts";
import { manifest, requireRecentNode } from "./package.ts";

const program = new Command("sluice")
  .description("Set up, run and operate a Sluice ingest inbox.")
  .version(manifest.version)
  .hook("preAction", requireRecentNode);

program.commandsGroup("Project:");
program.addCommand(initCommand());
program.addCommand(devCommand());
program.addCommand(migrateCommand());
program.addCommand(deployCommand());

program.commandsGroup("Data:");
program.addCommand(sendCommand());

program.commandsGroup("Look:");
program.addCommand(statusCommand());
program.addCommand(reconcileCommand());
program.addCommand(doctorCommand());

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommandError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
