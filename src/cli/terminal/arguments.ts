import { Command, InvalidArgumentError, Option } from "commander";
import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { readTypedTime } from "../../base/typed-time.ts";

const UNITS_MS: Record<string, number> = { s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };

export interface Period {
  from?: string;
  to?: string;
}

/** A command, with the options and the help that several commands share. */
export class SluiceCommand extends Command {
  examples(...lines: string[]): this {
    return this.addHelpText("after", ["\nExamples:", ...lines].join("\n  "));
  }

  sourceOption(description = "the source, if there are several"): this {
    return this.option("-s, --source <name>", description, (name) => name.toLowerCase());
  }

  tenantOption(description = "only this tenant's", conflicts: string[] = []): this {
    return this.addOption(new Option("-t, --tenant <name>", description).conflicts(conflicts));
  }

  destinationOption(description: string): this {
    return this.option("-d, --destination <name>", description);
  }

  statusOption(statuses: readonly string[]): this {
    return this.option("--status <statuses>", `with commas between: ${statuses.join(", ")}`);
  }

  periodOptions(conflicts: string[] = []): this {
    const from = new Option("--from <time>", "from this time, date or age, such as 2h");
    const to = new Option("--to <time>", "before this time, date or age");
    for (const option of [from, to]) this.addOption(option.argParser(time).conflicts(conflicts));
    return this;
  }

  limitOption(): this {
    const parse = (text: string): number => wholeNumber(text) || Infinity;
    return this.option("-n, --limit <count>", "how many to list; 0 for all", parse, 50);
  }

  waitOption(): this {
    const description = "stop waiting after this long with no progress";
    return this.option("--wait <seconds>", description, wholeNumber, 60);
  }

  databaseOption(
    description = "these D1 bindings, with commas between (default: DB, and all with its migrations_dir)",
  ): this {
    return this.option("--database <binding>", description);
  }

  groupOption(description: string, conflicts: string[] = []): this {
    const option = new Option("-g, --group <id>", `${description}, from \`sluice dead\``);
    return this.addOption(option.conflicts(conflicts));
  }

  yesOption(): this {
    return this.option("-y, --yes", "do not ask first");
  }

  headerOption(): this {
    const description = "a header that the source reads; may be repeated";
    return this.option("-H, --header <line>", description, addHeader);
  }
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

/** A time, or an age such as `90m`, as the API takes it. A bare date is midnight in UTC. */
function time(text: string): string {
  const [, count, unit = ""] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  const unitMs = UNITS_MS[unit];
  if (unitMs) return isoTime(Date.now() - Number(count) * unitMs);
  const at = readTypedTime(text);
  if (at === undefined) {
    throw new InvalidArgumentError(
      "Give a time with its zone (2026-03-01T10:00Z), a date (2026-03-01) or an age (90m, 2h, 7d).",
    );
  }
  return isoTime(at);
}

function addHeader(line: string, headers: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([\w-]+): *([ -~]*)$/.exec(line) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as "Name: value".');
  return { ...headers, [name.toLowerCase()]: value };
}
