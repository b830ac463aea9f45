import * as fc from "fast-check";
import { expect, test } from "vitest";
import { githubEvents } from "../../src/app/github.ts";
import { listActions } from "../../src/define/actions.ts";
import { changeRow } from "../../src/engine/rules/row-change.ts";
import { ABSENT } from "../../src/engine/rules/row-state.ts";
import { stampOf } from "../../src/formats/stamp.ts";
import { encodeVersion } from "../../src/formats/version.ts";

const at = (second) => `2026-03-01T10:00:0${second}Z`;
const issue = (state, second, more = {}) => {
  return { id: 7, number: 1, title: "Leak", state, updated_at: at(second), ...more };
};
const event = (action, state, second = 0, more = {}) => {
  return { action, repository: { full_name: "acme/pumps" }, issue: issue(state, second, more) };
};

/** The rows that are left, by id. */
function play(events, before = {}) {
  const rows = { ...before };
  for (const [itemIndex, item] of events.entries()) {
    for (const action of listActions(githubEvents.handle(githubEvents.schema.parse(item), {}))) {
      const [id] = action.key;
      rows[id] = changeRow(action, rows[id] ?? ABSENT, { requestSeq: 2, itemIndex }).after;
    }
  }
  const present = Object.entries(rows).filter(([, row]) => row.present);
  return Object.fromEntries(present.map(([id, row]) => [id, row.cells]));
}

const row = (state, more = {}) => {
  return { repository: "acme/pumps", number: 1, title: "Leak", state, ...more };
};

/** The documented actions that change no mirrored column. */
const MINOR = ["assigned", "labeled", "locked", "milestoned", "pinned", "typed"]
  .flatMap((action) => [action, action === "milestoned" ? "demilestoned" : `un${action}`])
  .concat("field_added", "field_removed");
const minor = (state, second) => MINOR.map((action) => event(action, state, second));

const transferred = {
  ...event("transferred", "open"),
  changes: {
    new_issue: issue("open", 0, { id: 8, number: 5 }),
    new_repository: { full_name: "acme/valves" },
  },
};
const closedAfterTransfer = {
  ...event("closed", "closed", 0, { id: 8, number: 5 }),
  repository: { full_name: "acme/valves" },
};
const moved = (state) => ({ 8: row(state, { repository: "acme/valves", number: 5 }) });
const opened = event("opened", "open");

test.each([
  ["closed at once", [opened, ...minor("open"), event("closed", "closed")], { 7: row("closed") }],
  [
    "reopened at once",
    [opened, event("closed", "closed"), ...minor("closed"), event("reopened", "open")],
    { 7: row("open") },
  ],
  [
    "closed again",
    [event("reopened", "open", 1), event("closed", "closed", 2)],
    { 7: row("closed") },
  ],
  [
    "renamed at once",
    [opened, ...minor("open"), event("edited", "open", 0, { title: "Flood" })],
    { 7: row("open", { title: "Flood" }) },
  ],
  [
    "closed, then changed by events with no state",
    [opened, event("closed", "closed", 1), ...minor(undefined, 2)],
    { 7: row("closed") },
  ],
  [
    "renamed by an event with no state",
    [opened, event("edited", undefined, 2, { title: "Flood", closed_at: at(1) })],
    { 7: row("closed", { title: "Flood" }) },
  ],
  ["deleted", [opened, event("reopened", "open"), event("deleted", undefined)], {}],
  ["transferred", [opened, ...minor("open"), transferred], moved("open")],
  ["transferred and closed", [opened, transferred, closedAfterTransfer], moved("closed")],
])("an issue that was %s ends right in any order", (_story, events, expected) => {
  const orders = fc.shuffledSubarray(events, { minLength: events.length });
  fc.assert(fc.property(orders, (order) => void expect(play(order)).toEqual(expected)));
});

test("stamps with a version of two parts still order events of their second", () => {
  const stamp = (rank) => {
    const { version } = encodeVersion(["instant", "integer"], [at(0), rank]);
    return { stamp: stampOf(version, { requestSeq: 1, itemIndex: 0 }) };
  };
  const stored = (state) => ({
    7: { ...ABSENT, present: true, cells: row(state), stamps: stamp(0) },
  });
  const deleted = { 7: { ...ABSENT, tombstones: stamp(1) } };
  expect(play([opened, event("reopened", "open"), event("edited", "closed")], deleted)).toEqual({});
  expect(play([opened], stored("closed"))).toEqual({ 7: row("closed") });
  expect(play([event("closed", "closed")], stored("open"))).toEqual({ 7: row("closed") });
  expect(play([event("deleted", "open")], stored("open"))).toEqual({});
});
