import { changeSchema } from "../audit/change.ts";
import { operation } from "../operation.ts";
import { cancelReplay } from "./cancel-replay.ts";
import {
  getReplay,
  listReplays,
  replayPageSchema,
  replayQuerySchema,
  replayRefSchema,
  replaySchema,
} from "./show-replays.ts";
import { startedReplaySchema, startReplay, startReplaySchema } from "./start-replay.ts";

export const REPLAY_OPERATIONS = [
  operation("POST /v1/admin/replays", {
    name: "startReplay",
    summary: "Retry dead letters or rebuild rows, or preview either",
    body: startReplaySchema,
    answer: [startedReplaySchema, "A dry run: nothing has changed."],
    accepted: { description: "The replay runs in the background.", when: ({ dryRun }) => !dryRun },
    run: startReplay,
  }),
  operation("GET /v1/admin/replays", {
    name: "listReplays",
    summary: "List replays, newest first",
    query: replayQuerySchema,
    answer: [replayPageSchema, "A page of replays."],
    run: listReplays,
  }),
  operation("GET /v1/admin/replays/{replayId}", {
    name: "getReplay",
    summary: "Show a replay's progress",
    params: replayRefSchema,
    answer: [replaySchema, "The replay."],
    run: getReplay,
  }),
  operation("POST /v1/admin/replays/{replayId}/cancel", {
    name: "cancelReplay",
    summary: "Stop a replay where it stands",
    params: replayRefSchema,
    body: changeSchema,
    answer: [replaySchema, "The replay."],
    run: cancelReplay,
  }),
];
