import { ok } from "../../base/errors.ts";
import { operation } from "../operation.ts";
import { checkupSchema, doctor, doctorInputSchema } from "./doctor.ts";
import { probeQueues, probeSchema } from "./probe-queues.ts";

export const DOCTOR_OPERATIONS = [
  operation("GET /v1/admin/doctor", {
    name: "getCheckup",
    summary: "Check the migrations, targets, secrets, bucket, sweep and queues",
    query: doctorInputSchema,
    answer: [checkupSchema, "Each finding, and how to mend it."],
    run: async (context, input) => ok(await doctor(context, input)),
  }),
  operation("POST /v1/admin/doctor/probes", {
    name: "probeQueues",
    summary: "Send a test message through each queue, and a test object through the bucket",
    answer: [probeSchema, "The messages are on their way."],
    run: probeQueues,
  }),
];
