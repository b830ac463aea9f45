import { options } from "./app/options.ts";
import { createWorker } from "./sluice.ts";

export default createWorker(options);
