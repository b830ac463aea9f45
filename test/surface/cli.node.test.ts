import { expect, test } from "vitest";
import { callsAllowedBy, cliSurface } from "../support/cli-surface.ts";
import { readReleased, VERSIONS } from "../support/releases.ts";
import { linesOf, listed, missing } from "../support/surface.ts";

// After adding a name, `npm test -- surface -u` lists it, so that it shows in review.
test("test/surface lists the CLI's commands and flags", async () => {
  await expect(listed(cliSurface)).toMatchFileSnapshot("cli.txt");
});

test.for(VERSIONS)("the CLI takes every command and flag of %s", (version) => {
  const promised = linesOf(readReleased(version, "cli.txt")).flatMap(callsAllowedBy);
  expect(missing(promised, cliSurface.flatMap(callsAllowedBy))).toEqual([]);
});

test.for([
  ["send [options] <file>", "send [options] [paths...]", []],
  ["send --limit <count>", "send -n, --limit <number>", []],
  ["send [options] [file]", "send [options] <file>", ["send"]],
  ["send -n, --limit <count>", "send --limit <count>", ["send -n VALUE"]],
  ["send --json", "send --json <style>", ["send --json"]],
])("changing `%s` to `%s` breaks %j", ([before, after, broken]) => {
  expect(missing(callsAllowedBy(before), callsAllowedBy(after))).toEqual(broken);
});
