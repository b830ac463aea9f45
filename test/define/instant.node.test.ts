import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { parseJson } from "../../src/base/json.ts";
import { id } from "../../src/define/values/id.ts";
import { type InstantOptions, instant } from "../../src/define/values/instant.ts";

const stored = (input: unknown, options?: InstantOptions) => instant(options).parse(input);
const causeOf = (schema: z.ZodType, input: unknown) =>
  schema.safeParse(input).error?.issues[0]?.message;

describe("instant()", () => {
  test.each([
    "2026-03-01T10:00:00Z",
    "2026-03-01T15:00:00+05:00",
    "2026-03-01 10:00:00.000z",
    "2026-02-28T23:30:00-1030",
    "2026-03-01 11:00:00+01",
    "2026-03-01t10:00:00,0-00:00",
    " 2026/3/1 10:00 UTC ",
    "20260301T100000Z",
    "2026-03-01 11:00:00 +0100 CET",
    "2026-03-01T11:00:00+01:00[Europe/Oslo]",
    "Sun, 01 Mar 2026 10:00:00 GMT",
  ])("stores %s in the one form of its instant", (spelling) => {
    expect(stored(spelling)).toBe("2026-03-01T10:00:00+00:00");
  });

  test.each([
    ["2026-02-30T10:00:00Z", /does not exist in the calendar/],
    ["2026-02-29T10:00:00Z", /does not exist in the calendar/],
    ["2026-13-01T10:00:00Z", /does not exist in the calendar/],
    ["2016-12-31T23:59:60Z", /time of day does not exist/],
    ["2026-03-01 10:00:00", /no zone/],
    ["2026-03-01", /no zone/],
    ["2026-03-01 10:00:00 CST", /offset/],
    ["2026-03-01 10:00 PM", /24-hour/],
    ["2026-03-01T10:00:00+25:00", /offset/],
    ["01/03/2026 10:00Z", /day and month is ambiguous/],
    ["0000-01-01T00:00:00+01:00", /outside the years/],
    [1772359200, /set `epoch`/],
    [["2026-03-01T10:00:00Z"], /Expected a date and time/],
    [null, /required/],
  ])("rejects %j and names the cause", (input, cause) => {
    expect(causeOf(instant(), input)).toMatch(cause);
  });

  test("gives equal texts for equal instants, in time order, at any precision", () => {
    const moments = fc.record({
      seconds: fc.oneof(fc.integer({ min: -6e10, max: 2.5e11 }), fc.integer({ min: 0, max: 1 })),
      decimals: fc.stringMatching(/^[019]{0,12}$/),
      offsetHours: fc.constantFrom(0, 5),
    });
    type Moment = { seconds: number; decimals: string; offsetHours: number };
    const spell = ({ seconds, decimals, offsetHours }: Moment) =>
      new Date((seconds + offsetHours * 3600) * 1000).toISOString().slice(0, 19) +
      (decimals && `.${decimals}`) +
      (offsetHours ? "+05:00" : "Z");
    const ticks = (at: Moment) =>
      BigInt(at.seconds) * 10n ** 12n + BigInt(at.decimals.padEnd(12, "0"));
    const order = <T>(a: T, b: T) => Number(a > b) - Number(a < b);
    fc.assert(
      fc.property(moments, moments, (a, b) => {
        expect(order(stored(spell(a)), stored(spell(b)))).toBe(order(ticks(a), ticks(b)));
        expect(stored(spell({ ...a, offsetHours: 0 }))).toBe(stored(spell(a)));
      }),
      { numRuns: 2000 },
    );
  });

  test.each([
    ["Europe/Oslo", "2026-01-15 12:00:00", "2026-01-15 11:00:00"],
    ["Europe/Oslo", "2026-03-29 03:00:00", "2026-03-29 01:00:00"],
    ["Europe/Oslo", "2026-10-25 03:00:00", "2026-10-25 02:00:00"],
    ["Europe/Oslo", "2026-10-25 02:30:00+02:00", "2026-10-25 00:30:00"],
    ["Europe/London", "2026-01-15", "2026-01-15 00:00:00"],
    ["-03:30", "2026-01-15 12:00:00", "2026-01-15 15:30:00"],
  ])("in %s, places %s", (zone, local, utc) => {
    expect(stored(local, { zone, format: "sql" })).toBe(utc);
  });

  test("rejects a local time that the clocks skip or repeat", () => {
    const inOslo = instant({ zone: "Europe/Oslo" });
    expect(causeOf(inOslo, "2026-03-29 02:30:00")).toMatch(/skipped/);
    expect(causeOf(inOslo, "2026-10-25 02:30:00")).toMatch(/occurs twice/);
  });

  test.each([
    ["seconds", "1772359200.25", "2026-03-01T10:00:00.25+00:00"],
    ["seconds", '"1772359200"', "2026-03-01T10:00:00+00:00"],
    ["seconds", '"2026-03-01T10:00:00Z"', "2026-03-01T10:00:00+00:00"],
    ["milliseconds", "-1", "1969-12-31T23:59:59.999+00:00"],
    ["nanoseconds", "1772359200000000001", "2026-03-01T10:00:00.000000001+00:00"],
  ] as const)("reads %s from %s exactly", (epoch, json, expected) => {
    expect(stored(parseJson(json), { epoch })).toBe(expected);
  });

  test("notices milliseconds sent for seconds", () => {
    expect(causeOf(instant({ epoch: "seconds" }), 1772359200000)).toMatch(/in seconds\?/);
  });

  test.each([
    ["iso", "2026-03-01T10:00:00.123Z"],
    ["isoSeconds", "2026-03-01T10:00:00Z"],
    ["sql", "2026-03-01 10:00:00"],
    ["epochSeconds", 1772359200],
    ["epochMilliseconds", 1772359200123],
    ["timestamp", new Date(1772359200000)],
    ["timestamp_ms", new Date(1772359200123)],
  ] as const)("loses precision to the format %s only when told to", (format, expected) => {
    const fine = "2026-03-01T10:00:00.1239Z";
    expect(causeOf(instant({ format }), fine)).toMatch(/two times could become one/);
    expect(stored(fine, { format, truncate: true })).toEqual(expected);
  });

  test("fails at start-up on a wrong option", () => {
    expect(() => instant({ zone: "Europe/Olso" })).toThrow(/no time zone/);
    expect(() => instant({ format: "unix" as "sql" })).toThrow(/one of: exact/);
  });
});

describe("id()", () => {
  test("keeps every digit, and takes a number and its text for one id", () => {
    const ids = parseJson('[7, "7", 9007199254740992, 9007199254740993, "007"]');
    const expected = ["7", "7", "9007199254740992", "9007199254740993", "007"];
    expect(z.array(id()).parse(ids)).toEqual(expected);
  });

  test.each([
    [1.5, /integer/],
    [1e21, /integer/],
    [" ", /blank/],
    ["\ud800", /surrogate/],
    [true, /string or an integer/],
    [undefined, /required/],
  ])("rejects %j and names the cause", (input, cause) => {
    expect(causeOf(id(), input)).toMatch(cause);
  });
});

test("both describe their input in JSON Schema", () => {
  expect(z.toJSONSchema(z.object({ id: id(), at: instant() }), { io: "input" })).toMatchObject({
    properties: { id: { type: ["string", "integer"] }, at: { format: "date-time" } },
    required: ["id", "at"],
  });
});

describe("bounds", () => {
  const bounds = { min: "2020-01-01T00:00:00Z", max: new Date("2030-01-01T00:00:00.500Z") };

  test("include their ends, to the last decimal", () => {
    const schema = instant(bounds);
    expect(schema.safeParse("2020-01-01T01:00:00+01:00").success).toBe(true);
    expect(schema.safeParse("2030-01-01T00:00:00.5Z").success).toBe(true);
    expect(causeOf(schema, "2019-12-31T23:59:59.999999Z")).toMatch(/before 2020-01-01/);
    expect(causeOf(schema, "2030-01-01T00:00:00.5000001Z")).toMatch(/after 2030-01-01/);
  });

  test.each([
    ["milliseconds", 1772359200, "seconds"],
    ["seconds", 1772359200000, "milliseconds"],
    ["nanoseconds", "1772359200000000", "microseconds"],
  ] as const)("suggest the unit when %s do not fit %s", (epoch, input, unit) => {
    expect(causeOf(instant({ ...bounds, epoch }), input)).toContain(`would fit as ${unit}`);
  });

  test("suggest no unit if none fits", () => {
    expect(causeOf(instant({ ...bounds, epoch: "seconds" }), 0)).not.toContain("would fit");
  });

  test("that are wrong fail at start-up", () => {
    expect(() => instant({ min: "soon" })).toThrow(/`min`.*not a time/);
    expect(() => instant({ min: bounds.max, max: bounds.min })).toThrow(/after `max`/);
  });
});
