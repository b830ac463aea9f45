import { hash, randomUUID } from "node:crypto";
import { Option } from "commander";
import { SECOND_MS } from "../../base/time.ts";
import { isFinal, needsOperator } from "../../formats/request.ts";
import { SPLIT_HEADER } from "../../formats/snapshot.ts";
import { CallError, Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { EXIT } from "../exit.ts";
import { type ItemFile, openItemFile } from "../files/item-file.ts";
import { counted, note, print, printSection, printTable, report } from "../terminal/output.ts";
import { snapshotOf } from "../terminal/phrases.ts";
import { withProgress } from "../terminal/progress.ts";
import { type Endpoint, findEndpoint } from "./endpoint.ts";
import { type Sent, type SummedReceipt, sumReceipts } from "./summed-receipt.ts";
import { asSnapshot, inParts, type Upload } from "./uploads.ts";

/** A screenful. */
const MAX_SHOWN_ERRORS = 20;

interface SendOptions extends ClientOptions {
  source?: string;
  header?: Record<string, string>;
  label?: string;
  again?: boolean;
  wait: number;
}

export const sendCommand = clientCommand("send")
  .summary("send a file to a source, and sum the receipts")
  .description(
    "Sends NDJSON or CSV of any size, or JSON, in file order. After an interruption, run the same " +
      "command again: what was already accepted is not taken twice.",
  )
  .argument("<file>", "the file, which may end in .gz, or - for standard input")
  .sourceOption()
  .addOption(new Option("--again", "send a file anew that was sent before").conflicts("label"))
  .option("--label <text>", "like --again, but only once for each label")
  .headerOption()
  .waitOption()
  .examples(
    "sluice send march.ndjson --source readings",
    "sluice send march.ndjson --source readings --again",
    "sluice send march.ndjson --source readings --label after-restore",
    "sluice send export.csv.gz --source readings -H 'X-Site: north' --wait 0",
  )
  .action(send);

async function send(filePath: string, options: SendOptions): Promise<void> {
  const client = new Client(options);
  const endpoint = await findEndpoint(client, options.source, options.header ?? {});
  const file = await openItemFile(filePath, endpoint.format, options.header);
  const label = options.again ? randomUUID() : (options.label ?? "");
  if (options.again) note(`To take this send up later, give --label ${label} in place of --again.`);
  const sendAll = (isWhole?: boolean): Promise<Sent[]> =>
    sendUploads(
      client,
      endpoint,
      file,
      label,
      isWhole ? asSnapshot(file, endpoint.format) : inParts(file),
    );
  // With only a sender's token, it is the refusal of the first part that shows a snapshot.
  const sent = await sendAll(endpoint.format.snapshot).catch((error) => {
    if (error instanceof CallError && error.code === "split_snapshot") return sendAll(true);
    throw error;
  });
  const reader = client.adminToken ? {} : { token: null, headers: endpoint.proof.headers };
  const sum = await sumReceipts(client, reader, sent, options.wait * SECOND_MS);
  report(options, { source: endpoint.source, ...sum }, show);

  const statuses = sum.requests.map(({ status }) => status);
  if (statuses.some(needsOperator) || sum.counts.rejected > 0) process.exitCode = EXIT.trouble;
  else if (!statuses.every(isFinal)) process.exitCode = EXIT.unfinished;
}

/** One request at a time, since the order of receipt decides which of two lines wins. */
function sendUploads(
  client: Client,
  endpoint: Endpoint,
  file: ItemFile,
  label: string,
  uploads: AsyncIterable<Upload>,
): Promise<Sent[]> {
  return withProgress("Sending items", file.itemCount, async (progress) => {
    const sent: Sent[] = [];
    let itemsSent = 0;
    for await (const upload of uploads) {
      const { lines, body, headers } = upload;
      if (lines.length < file.itemCount) headers[SPLIT_HEADER] = "true";
      const firstLine = lines[0] ?? 1;
      // Each key includes the file's digest, so an edited file is sent whole and keeps its order.
      const kept = Object.entries(headers).filter(([name]) => endpoint.keptHeaders.includes(name));
      const parts = [file.digest, label, itemsSent, typeof body === "string" && body, ...kept];
      const key = hash("sha256", JSON.stringify(parts));
      const accepted = await post(client, endpoint, upload, `send-${key}`).catch((error) => {
        if (itemsSent > 0)
          note(
            `Stopped at line ${firstLine}. Run the same command${label && `, with --label ${label},`} to go on.`,
          );
        throw error;
      });
      const areConsecutive = lines.every((line, index) => line === firstLine + index);
      sent.push({
        ...accepted,
        itemCount: lines.length,
        firstLine,
        ...(!areConsecutive && { lines }),
      });
      itemsSent += lines.length;
      progress.update(itemsSent);
    }
    return sent;
  });
}

async function post(
  client: Client,
  { source, proof }: Endpoint,
  { body, headers }: Upload,
  key: string,
): Promise<Pick<Sent, "requestId" | "isReplayed" | "repeatIfBefore">> {
  const startedAt = performance.now();
  let wasRetried = false;
  try {
    const response = await client.fetch(
      "POST /v1/ingest/{source}",
      { source },
      {
        body,
        token: null,
        query: proof.query,
        headers: { ...proof.headers, ...headers, "idempotency-key": key },
        persist: true,
        onRetry: () => {
          wasRetried = true;
        },
      },
    );
    const { requestId } = await response.json<{ requestId?: string }>().catch(() => ({}) as never);
    if (!requestId)
      throw new CallError(`${client.url} gave no requestId. Is that the URL of Sluice?`);
    const isReplayed = response.headers.has("idempotent-replayed");
    if (!wasRetried) return { requestId, isReplayed, repeatIfBefore: Infinity };
    // The first copy may be this run's own try, whose answer was lost. Its time of receipt tells.
    const serverNow = Date.parse(response.headers.get("date") ?? "") || Date.now();
    return { requestId, isReplayed, repeatIfBefore: serverNow - (performance.now() - startedAt) };
  } catch (error) {
    // The server refuses a batch in which no line is JSON. Go on with the rest of the file.
    if (error instanceof CallError && error.code === "invalid_json") {
      return { requestId: null, isReplayed: false, repeatIfBefore: 0 };
    }
    throw error;
  }
}

function show({ source, counts, errors, requests }: SummedReceipt & { source: string }): void {
  const items = counted(counts.received, "item");
  print(`${items} for ${source}, in ${counted(requests.length, "request")}`, "");
  const { alreadySent, ...outcomes } = counts;
  const repeats = requests.filter((request) => request.alreadySent);
  if (repeats.length > 0 && repeats.length === requests.length) {
    print("Nothing was sent anew, and this run changed no row.");
    const { received, rejected, waiting, pending } = counts;
    printSection([{ received, "already sent": alreadySent, rejected, waiting, pending }]);
  } else {
    printTable([repeats.length > 0 ? { ...outcomes, "already sent": alreadySent } : outcomes]);
  }

  printSection(
    errors.slice(0, MAX_SHOWN_ERRORS).map(({ line, code, pointer, message }) => ({
      line: `${line}`,
      code,
      field: pointer,
      message,
    })),
  );
  if (counts.rejected > MAX_SHOWN_ERRORS) {
    const more = counted(counts.rejected - MAX_SHOWN_ERRORS, "more item");
    print(`… and ${more}. See \`sluice dead --source ${source}\`.`);
  }

  for (const { snapshot, requestId, alreadySent } of requests) {
    if (snapshot && (!alreadySent || snapshot.status === "held"))
      print("", snapshotOf(snapshot, requestId));
  }

  const remark = (some: unknown[], text: string): void => {
    if (some.length > 0)
      print("", `${some.length} of ${counted(requests.length, "request")} ${text}`);
  };
  remark(
    repeats,
    "had been accepted before, and did not run again. To send the file anew, use --again.",
  );
  remark(
    requests.filter(({ status }) => status === "dead"),
    `ran out of retries. See \`sluice dead --source ${source}\`.`,
  );
  remark(
    requests.filter(({ isSpooled }) => isSpooled),
    "held in the bucket, to run once D1 is back. See `sluice status`.",
  );
  remark(
    requests.filter(({ status, isSpooled }) => !isFinal(status) && !isSpooled),
    "not finished yet. All are stored: see `sluice status`, or `sluice requests`.",
  );
}
