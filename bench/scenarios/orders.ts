import { compare } from "../compare.ts";
import { CATALOGUE, savedOrders } from "../orders.ts";
import { round } from "../round.ts";
import { type Settings, sized } from "../settings.ts";

/** Orders of five lines, each of which looks up its product. Their deliveries are written and not made. */
export async function orders(settings: Settings) {
  const measure = (requests, size) => () =>
    round("sluice", settings, savedOrders(sized(requests, settings), size), { seed: CATALOGUE });
  await compare(settings.rounds, {
    "1 a request": measure(2000, 1),
    "60 a request": measure(200, 60),
  });
}
