import { type ChangeOptions, changeCommand, changeOf, chosenOption } from "../client/change.ts";
import { Client } from "../client/client.ts";
import { counted, print, report } from "../terminal/output.ts";

interface TryNowOptions extends ChangeOptions {
  source?: string;
  destination?: string;
}

export const tryNowCommand = changeCommand("try-now")
  .summary("end a back-off, and bring retries forward")
  .description(
    "Makes a source's retrying requests, or a destination's retrying deliveries, due at once, " +
      "and ends the destination's back-off. An attempt that fails counts like any other.",
  )
  .sourceOption("the source whose requests to try")
  .destinationOption("the destination to call")
  .examples('sluice try-now --destination accounting -r "They are back"')
  .action(async (options: TryNowOptions) => {
    const [kind, name] = chosenOption(options, ["source", "destination"]);
    const body = { ...changeOf(options), kind, name };
    const tried = await new Client(options).call("POST /v1/admin/try-now", body);
    report(options, tried, () => {
      print(`Brought ${counted(tried.broughtForward, "retry", "retries")} of ${name} forward.`);
      if (tried.endedBackOff) print("Its back-off has ended. See `sluice deliveries`.");
      else if (tried.broughtForward === 0) print("None was waiting, so nothing was changed.");
      // Do not loop: work that has failed again meanwhile would use up another attempt.
      if (tried.hasMore) print("There may be more. Run this again for the next of them.");
    });
  });
