// Measures what docs/performance.md reports. Run it on an otherwise idle machine.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { burst } from "./scenarios/burst.ts";
import { cost } from "./scenarios/cost.ts";
import { events } from "./scenarios/events.ts";
import { large } from "./scenarios/large.ts";
import { neighbour } from "./scenarios/neighbour.ts";
import { scale } from "./scenarios/scale.ts";

const SCENARIOS = { burst, scale, cost, events, neighbour, large };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "5" } },
});
const rounds = Number(values.rounds);
const all = Object.keys(SCENARIOS);
if (!(rounds >= 1) || !positionals.every((name) => all.includes(name))) {
  console.error(`Usage: npm run bench -- [--rounds N] [${all.join("] [")}]`);
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, ${rounds} rounds`);
for (const name of positionals.length > 0 ? positionals : all) {
  console.log(`\n${name}`);
  await SCENARIOS[name](rounds);
}
