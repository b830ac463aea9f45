import { SECOND_MS } from "../../src/base/time.ts";
import { placesOf } from "../support/people.ts";

// Ann's items, and how a test erases them.

export const MARK = "MARK";
export const ANN = "MARK-ann";
export const REASON = { reason: "A request under Article 17." };
export const BLANK = '{"sluice":"erased"}';
export const type = (name: string) => ({ "content-type": name });

let made = 0;

/** Each field of Ann's has the marker, but for the bill's id, which stays as its row's key. */
export function item(person: string, type: string, fields = {}) {
  const tag = person === ANN ? MARK : person;
  made += 1;
  return {
    eventId: `${tag}-e${made}`,
    person,
    type,
    name: `${tag}-n${made}`,
    bill: `b${made}`,
    extra: `${tag}-x`,
    ...fields,
  };
}

export const ndjson = (list) => list.map((one) => `${JSON.stringify(one)}\n`).join("");

export async function start(sluice, named = { subject: ANN }) {
  return (await sluice.admin("/v1/admin/erasures", { ...named, ...REASON })).erasure.erasureId;
}

export async function finish(sluice, erasureId) {
  await sluice.drain();
  for (let ms = SECOND_MS; ms < 300 * SECOND_MS; ms *= 2) {
    const erasure = await sluice.admin(`/v1/admin/erasures/${erasureId}`);
    if (erasure.status !== "running") return erasure;
    await sluice.runFor(ms, ms);
  }
  throw new Error(JSON.stringify(await sluice.admin(`/v1/admin/erasures/${erasureId}`)));
}

export const erase = async (sluice, named?) => finish(sluice, await start(sluice, named));

/** Wherever Ann's marker is, but in the column that names a bill's subject. */
export async function marks(sluice) {
  await sluice.sql("UPDATE bills SET person = 'hidden' WHERE person = ?", ANN);
  const places = await placesOf(sluice, MARK);
  await sluice.sql("UPDATE bills SET person = ? WHERE person = 'hidden'", ANN);
  return places;
}

export const download = async (sluice, id) =>
  (await sluice.adminFetch(`/v1/admin/requests/${id}/payload`)).text();
