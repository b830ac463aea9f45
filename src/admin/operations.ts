import { AUDIT_OPERATIONS } from "./audit/operations.ts";
import { DEAD_LETTER_OPERATIONS } from "./dead-letters/operations.ts";
import { DELIVERY_OPERATIONS } from "./deliveries/operations.ts";
import { DOCTOR_OPERATIONS } from "./doctor/operations.ts";
import { ERASURE_OPERATIONS } from "./erasures/operations.ts";
import { KEY_OPERATIONS } from "./keys/operations.ts";
import { REPLAY_OPERATIONS } from "./replays/operations.ts";
import { REQUEST_OPERATIONS } from "./requests/operations.ts";
import { ROW_OPERATIONS } from "./rows/operations.ts";
import { SNAPSHOT_OPERATIONS } from "./snapshots/operations.ts";
import { SOURCE_OPERATIONS } from "./sources/operations.ts";
import { TRACE_OPERATIONS } from "./trace/operations.ts";
import { TRIAL_OPERATIONS } from "./trials/operations.ts";

/** The whole admin API. The Worker serves this list, and the CLI takes its types from it. */
export const OPERATIONS = [
  ...SOURCE_OPERATIONS,
  ...REQUEST_OPERATIONS,
  ...SNAPSHOT_OPERATIONS,
  ...DEAD_LETTER_OPERATIONS,
  ...DELIVERY_OPERATIONS,
  ...AUDIT_OPERATIONS,
  ...REPLAY_OPERATIONS,
  ...ERASURE_OPERATIONS,
  ...KEY_OPERATIONS,
  ...ROW_OPERATIONS,
  ...TRACE_OPERATIONS,
  ...TRIAL_OPERATIONS,
  ...DOCTOR_OPERATIONS,
];
