import { isRecord } from "../../base/json.ts";

/** A copy less the member at a path. A path that meets a list goes on in each element. */
export function without(value: unknown, path: readonly string[]): unknown {
  if (Array.isArray(value)) return value.map((element) => without(element, path));
  const [name = "", ...deeper] = path;
  if (!isRecord(value) || !Object.hasOwn(value, name)) return value;
  const { [name]: member, ...others } = value;
  return deeper.length === 0 ? others : { ...others, [name]: without(member, deeper) };
}
