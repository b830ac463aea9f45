import { options } from "./app/options.ts";
import { createWorker } from "sluice-d1";

export default createWorker(options);
