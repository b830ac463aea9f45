import { setTimeout as sleep } from "node:timers/promises";
import { SECOND_MS } from "../../base/time.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { PAGE_ROWS } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { moment, note, print, printJson } from "../terminal/output.ts";
import { outcomesOf, senderOf } from "../terminal/phrases.ts";

type RequestPage = AnswerOf<"GET /v1/admin/requests">;
type RequestSummary = RequestPage["requests"][number];

const RECENT_REQUESTS = 10;

/** A request that has not run after this long is shown anyway, so that a backlog is visible. */
const MAX_WAIT_MS = 10 * SECOND_MS;

interface TailOptions extends ClientOptions {
  source?: string;
  tenant?: string;
}

export const tailCommand = clientCommand("tail")
  .summary("follow requests as they come in")
  .description(
    "Shows the latest requests, then each new one: once it has run, or as it stands after " +
      "ten seconds. With --json, each line is one request. Ctrl-C ends it.",
  )
  .sourceOption("only this source")
  .tenantOption()
  .examples("sluice tail -s purchases", "sluice tail --json | jq 'select(.counts.rejected > 0)'")
  .action(tail);

async function tail(options: TailOptions): Promise<never> {
  const client = new Client(options);
  const { source, tenant } = options;
  const read = (limit: number, since?: string): Promise<RequestPage> =>
    client.call(
      "GET /v1/admin/requests",
      { source, tenant, limit, since },
      { persist: since !== undefined },
    );
  const shown = new Set<string>();
  const showOnce = (request: RequestSummary): void => {
    if (shown.has(request.requestId)) return;
    shown.add(request.requestId);
    if (options.json) printJson(request, 0);
    else print(lineOf(request));
  };

  const recent = await read(RECENT_REQUESTS);
  note(`Following ${client.url}. Ctrl-C ends it.`);
  recent.requests.toReversed().forEach(showOnce);
  for (let since = recent.latest; ; ) {
    const { requests, latest } = await read(PAGE_ROWS, since);
    requests.filter(isReady).forEach(showOnce);
    // The same page is read again until all of it is shown, so no request is passed over.
    const isPageDone = requests.every(({ requestId }) => shown.has(requestId));
    if (isPageDone) {
      since = latest;
      shown.clear();
    }
    if (!isPageDone || requests.length < PAGE_ROWS) await sleep(SECOND_MS);
  }
}

function isReady({ status, receivedAt }: RequestSummary): boolean {
  const hasRun = status !== "queued" && status !== "processing";
  return hasRun || Date.now() - Date.parse(receivedAt) >= MAX_WAIT_MS;
}

function lineOf(request: RequestSummary): string {
  const { receivedAt, requestId, status, counts } = request;
  const columns = [moment(receivedAt), requestId, senderOf(request).padEnd(12), status.padEnd(10)];
  return [...columns, outcomesOf(counts)].join("  ");
}
