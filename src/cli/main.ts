#!/usr/bin/env node
import { Command } from "commander";
import { CommandError } from "./command-error.ts";
import { manifest } from "./package.ts";

const program = new Command("sluice")
  .description("Set up, run and operate a Sluice ingest inbox.")
  .version(manifest.version);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommandError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
