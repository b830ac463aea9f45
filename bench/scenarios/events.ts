import { buildWorker } from "../../test/support/local-worker.ts";
import { compare } from "../compare.ts";
import { round } from "../round.ts";
import { purchases } from "../workloads.ts";

/** Events through the ledger. No destination has a URL, so deliveries are written and not made. */
export async function events(rounds: number) {
  const script = buildWorker("src/index.ts");
  await compare(rounds, {
    "1 a request": () => round(script, purchases(4000, 1, "shipped")),
    "60 a request": () => round(script, purchases(500, 60, "shipped")),
    "60 a request, half paid": () => round(script, purchases(500, 60, "paid")),
  });
}
