import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { withErasedNamed } from "../../formats/erasure-words.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { CommandError } from "../exit.ts";
import { temporaryFile } from "../files/text-file.ts";
import { wholeNumber } from "../terminal/arguments.ts";
import { note, print, printJson } from "../terminal/output.ts";

export const payloadCommand = clientCommand("payload")
  .summary("print a request's stored payload, or one item of it")
  .description("Prints the stored text. A file or a pipe gets it unchanged: whole, or not at all.")
  .argument("<requestId>")
  .argument("[index]", "one item, counted from 0", wholeNumber)
  .examples("sluice payload REQUEST_ID > payload.json", "sluice payload REQUEST_ID 17")
  .action(payload);

async function payload(
  requestId: string,
  index: number | undefined,
  options: ClientOptions,
): Promise<void> {
  const client = new Client(options);
  if (index === undefined) {
    // Nothing is printed until all has come, since a part of NDJSON or CSV would look whole.
    const saveTo = temporaryFile();
    await client.fetch("GET /v1/admin/requests/{requestId}/payload", { requestId }, { saveTo });
    return write(createReadStream(saveTo));
  }
  const item = await client.call("GET /v1/admin/requests/{requestId}/items/{index}", {
    requestId,
    index,
  });
  if (options.json) return printJson(item);
  if (item.isErased) throw new CommandError("The item was erased with its subject's data.");
  const { text, edit, isTruncated } = item;
  if (edit !== null) note("This is its latest edit. --json also has it as it was received.");
  else if (isTruncated) throw new CommandError("The item is too long. Print the whole payload.");
  await write(Readable.from(`${edit ?? text}\n`));
}

async function write(input: Readable): Promise<void> {
  if (process.stdout.isTTY) {
    const lines = createInterface({ input, crlfDelay: Infinity });
    for await (const line of lines) print(withErasedNamed(line).replaceAll("\t", "  "));
  } else {
    await pipeline(input, process.stdout, { end: false });
  }
}
