import { describe, expect, test } from "vitest";
import { z } from "zod";
import { parseJson } from "../../src/base/json.ts";
import { decimal } from "../../src/define/values/decimal.ts";
import { id } from "../../src/define/values/id.ts";
import { validate } from "../../src/engine/rules/validate.ts";

const check = (schema, text) => validate(schema, parseJson(text), text).result;

describe("a long whole number", () => {
  const LONG = "10000000000000000";
  const number = z.number();

  test.each([
    ["alone", number, "#"],
    ["with a message", z.number("No."), "#"],
    ["nullable", number.nullable(), "#"],
    ["with a fallback", z.object({ v: number.catch(0) }), '{"v":#}'],
    ["in a union", z.union([z.string(), z.union([z.null(), number])]), "#"],
    ["in a list", z.array(number), "[1,#,-#]"],
    ["in a record", z.record(z.string(), z.tuple([number])), '{"a":[#]}'],
    ["moved", z.preprocess(({ a }) => ({ b: a }), z.object({ b: number })), '{"a":#}'],
  ])("passes z.number() %s, as 1e16 does", (_where, schema, json) => {
    const expected = schema.parse(JSON.parse(json.replaceAll("#", "1e16")));
    expect(check(schema, json.replaceAll("#", LONG)).data).toEqual(expected);
  });

  test("stays exact wherever else it stands, and the raw item is not changed", () => {
    const fields = { a: id(), b: z.bigint(), c: z.any(), d: number };
    const schema = z.union([z.object({ a: number, other: z.string() }), z.object(fields)]);
    const text = '{"a":#,"b":#,"c":#,"d":#}'.replaceAll("#", "9007199254740993");
    const item = parseJson(text);
    expect(validate(schema, item, text).result.data).toEqual({
      a: "9007199254740993",
      b: 9007199254740993n,
      c: 9007199254740993n,
      d: 9007199254740992,
    });
    expect(item).toEqual(parseJson(text));
  });

  test("still meets the schema's checks", () => {
    for (const schema of [number.max(5), z.int(), z.string()]) {
      expect(check(schema, LONG).success).toBe(false);
    }
  });
});

describe("decimal()", () => {
  test.each([
    ["12345678901234.56789", "12345678901234.56789"],
    ["1.0000000000000000001", "1.0000000000000000001"],
    ["123456789012345678901234567890", "123456789012345678901234567890"],
    ["1.50", "1.5"],
    ["15e-1", "1.5"],
    ["-1.2E+3", "-1200"],
    ["0.0012", "0.0012"],
    ["-0.00", "0"],
    ["1e-400", `0.${"0".repeat(399)}1`],
  ])("reads %s, as a number or as text", (json, amount) => {
    const schema = z.array(decimal().describe("A copy of the schema.").nullable());
    expect(check(schema, `[${json},"${json}"]`).data).toEqual([amount, amount]);
  });

  test.each([
    '""',
    '"."',
    '"1,5"',
    '" 1"',
    '"0x10"',
    '"NaN"',
    "1e999999999",
    "null",
    "true",
    "[1]",
  ])("rejects %s", (json) => expect(check(decimal(), json).success).toBe(false));

  test("rejects a number whose digits it cannot know", () => {
    const results = [
      check(z.array(decimal()), "[0.1,0.10000000000000000001,0.1]"),
      check(
        z.preprocess((amount) => amount + 0.2, decimal()),
        "0.1",
      ),
      decimal().safeParse(0.1),
    ];
    for (const { error } of results) expect(error.issues[0].message).toMatch(/digits.*not known/);
  });

  test("leaves other fields as plain numbers, and describes itself", () => {
    expect(check(z.tuple([decimal(), z.any()]), "[1.50,1.5]").data).toEqual(["1.5", 1.5]);
    expect(z.toJSONSchema(decimal(), { io: "input" }).type).toEqual(["string", "number"]);
  });
});
