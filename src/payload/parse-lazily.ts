import { lazyMember, parseJson } from "../base/json.ts";
import { scanMembers } from "./scan.ts";

/** Parsed, this much text takes a megabyte or two at worst. */
const MAX_EAGER_CHARS = 64_000;

/**
 * `parseJson`, except that a large member of an object is parsed only when it is read. Parsed, a
 * text of many small values takes over ten times its size.
 */
export function parseLazily(text: string): unknown {
  if (text.length <= MAX_EAGER_CHARS || !/^\s*\{/.test(text)) return parseJson(text);
  const object = {};
  for (const [name, { start, end }] of scanMembers(text)) {
    lazyMember(object, name, () => parseLazily(text.slice(start, end)));
  }
  return object;
}
