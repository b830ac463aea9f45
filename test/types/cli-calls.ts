// Each marked call is a mistake that must not compile.
/// <reference types="node" />

import type { Client } from "../../src/cli/client/client.ts";
import { readPages } from "../../src/cli/client/pages.ts";

declare const client: Client;

const change = { reason: "why" };
const replay = await client.call("POST /v1/admin/replays/{replayId}/cancel", {
  ...change,
  replayId: "1",
});
replay.total.items satisfies number;
// @ts-expect-error: no such field in the answer.
replay.totals;

// @ts-expect-error: no such route.
client.call("POST /v1/admin/status", {});
// @ts-expect-error: the path needs `replayId`.
client.call("POST /v1/admin/replays/{replayId}/cancel", change);
// @ts-expect-error: no such kind.
client.call("POST /v1/admin/pause", { ...change, kind: "table", name: "a" });
// @ts-expect-error: the route takes no fields.
client.call("GET /v1/admin/status", { source: "a" });

const misspelt = { source: "a", statuses: "dead" };
// @ts-expect-error: a misspelt field, even in a spread.
client.call("GET /v1/admin/requests", { ...misspelt });
// @ts-expect-error: the same, for a list that is read in pages.
readPages(client, "GET /v1/admin/requests", misspelt, { list: "requests", limit: 1 });
// @ts-expect-error: no such list in the answer.
readPages(client, "GET /v1/admin/requests", {}, { list: "entries", limit: 1 });
