// The example app after a bad deploy: its schema wants a `currency`, which no sender gives.
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { createWorker } from "../../src/sluice.ts";

const { purchases } = options.sources;
const schema = z.object({ currency: z.string() }).loose().pipe(purchases.schema);

export default createWorker({
  ...options,
  sources: { ...options.sources, purchases: { ...purchases, schema } },
});
