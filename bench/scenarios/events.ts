import { compare } from "../compare.ts";
import { round } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { purchases } from "../workloads.ts";

/** Events through the ledger. No destination has a URL, so deliveries are written and not made. */
export async function events(settings: Settings) {
  const measure = (requests, size, status) => () =>
    round("sluice", settings, purchases(sized(requests, settings), size, status));
  await compare(settings.rounds, {
    "1 a request": measure(4000, 1, "shipped"),
    "60 a request": measure(500, 60, "shipped"),
    "60 a request, half paid": measure(500, 60, "paid"),
  });
}
