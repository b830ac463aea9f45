import { demand, demandEqual, inAnyOrder } from "./demand.ts";
import type { World } from "./world.ts";

/** Each delivered call to the bank has one reply, which the bank gave, and which took effect once. */
export async function checkReplies(world: World, { bankedCalls, replies }): Promise<void> {
  demandEqual(
    "The calls with a stored reply",
    inAnyOrder(replies.map(({ call }) => call.key)),
    inAnyOrder(bankedCalls.map(({ key }) => key)),
  );
  for (const { call, body } of replies) {
    const made = world.calls.find(({ answer }) => answer === body.answer);
    demand(made?.key === call.key, `The reply to ${call.key} answers another call.`);
    demandEqual(`The call in the reply to ${call.key}`, call.body, JSON.parse(made.body));
  }
  demandEqual(
    "The table bookings",
    inAnyOrder(await world.sluice.sql("SELECT id, answers FROM bookings")),
    inAnyOrder(replies.map(({ call, body }) => ({ id: call.key, answers: body.answer }))),
  );
}
