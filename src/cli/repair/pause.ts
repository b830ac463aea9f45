import { type ChangeOptions, changeCommand, changeOf, chosenOption } from "../client/change.ts";
import { Client } from "../client/client.ts";
import type { SluiceCommand } from "../terminal/arguments.ts";
import { print, report } from "../terminal/output.ts";
import { senderOf } from "../terminal/phrases.ts";

interface PauseOptions extends ChangeOptions {
  source?: string;
  tenant?: string;
  destination?: string;
}

const WHILE_PAUSED = {
  source: "Its requests are still accepted, and wait.",
  destination: "Its deliveries are kept, and wait.",
};

export const pauseCommand = switchCommand("pause")
  .summary("stop processing a source, or calling a destination")
  .description("Holds the work of a source or a destination. Intake goes on, and nothing is lost.")
  .examples('sluice pause --source purchases -r "Wrong amounts"');

export const resumeCommand = switchCommand("resume")
  .summary("lift a pause")
  .description("Lifts a pause, and starts on the work that has built up.")
  .examples('sluice resume --destination accounting -r "They are back"');

function switchCommand(verb: "pause" | "resume"): SluiceCommand {
  return changeCommand(verb)
    .sourceOption(`the source to ${verb}`)
    .tenantOption("of the source, only this tenant's requests", ["destination"])
    .destinationOption(`the destination to ${verb}`)
    .action(async (options: PauseOptions) => {
      const [kind, name] = chosenOption(options, ["source", "destination"]);
      const body = { ...changeOf(options), kind, name, tenant: options.tenant };
      const state = await new Client(options).call(`POST /v1/admin/${verb}`, body);
      const phrase = state.paused ? `paused. ${WHILE_PAUSED[kind]}` : "running.";
      const what = senderOf({ source: state.name, tenant: state.tenant });
      const remarks = [
        ...(state.changed ? [] : ["It already was, so nothing was changed."]),
        ...(verb === "resume" && state.paused
          ? ["The whole source is paused. Resume that too."]
          : []),
        ...(state.pausedTenants
          ? [`It stays paused for ${state.pausedTenants.join(", ")}. Resume each with --tenant.`]
          : []),
      ];
      report(options, state, () => print(`The ${kind} ${what} is ${phrase}`, ...remarks));
    });
}
