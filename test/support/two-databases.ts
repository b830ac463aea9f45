// The example app on two databases, for tests that run a built Worker.
import { options } from "../../src/app/options.ts";
import { createWorker } from "../../src/sluice.ts";

export default createWorker({ ...options, databases: { bindings: ["DB", "DB_2"] } });
