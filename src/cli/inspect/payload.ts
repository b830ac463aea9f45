import { Client, type ClientOptions, clientCommand } from "../client/client.ts";
import { CommandError } from "../exit.ts";
import { LINE_END } from "../files/text-file.ts";
import { wholeNumber } from "../terminal/arguments.ts";
import { note, print, report } from "../terminal/output.ts";

export const payloadCommand = clientCommand("payload")
  .summary("print a request's stored payload, or one item of it")
  .description("Prints the stored text. A file or a pipe gets it unchanged.")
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
    const response = await client.fetch("GET /v1/admin/requests/{requestId}/payload", {
      requestId,
    });
    return write(await response.text());
  }
  const item = await client.call("GET /v1/admin/requests/{requestId}/items/{index}", {
    requestId,
    index,
  });
  report(options, item, ({ text, edit, isTruncated }) => {
    if (edit !== null) note("This is its latest edit. --json also has it as it was received.");
    else if (isTruncated) throw new CommandError("The item is too long. Print the whole payload.");
    write(`${edit ?? text}\n`);
  });
}

function write(text: string): void {
  if (!process.stdout.isTTY) process.stdout.write(text);
  else for (const line of text.trimEnd().split(LINE_END)) print(line.replaceAll("\t", "  "));
}
