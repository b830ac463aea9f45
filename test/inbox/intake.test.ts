import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { GroupCommit } from "../../src/inbox/receive/group-commit.ts";
import { parseLazily } from "../../src/payload/parse-lazily.ts";
import { BytesInFlight } from "../../src/platform/bytes-in-flight.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { inserts } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";

const STORE = inserts("sluice_requests");

/** Timers that fire when the test moves the time. */
function manualClock() {
  const timers = new Set<{ at: number; fire: () => void }>();
  let now = 0;
  return {
    now: () => now,
    startTimer(ms, fire) {
      const timer = { at: now + ms, fire };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    /** As when the runtime cancels the requests that set them. */
    dropTimers: () => timers.clear(),
    async advance(ms) {
      const end = now + ms;
      for (;;) {
        for (let turns = 0; turns < 20; turns++) await null;
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        now = next?.at ?? end;
        if (!next) return;
        timers.delete(next);
        next.fire();
      }
    },
  };
}

describe("a write that fails", () => {
  test("is tried four times within three seconds, and then answered 503", async () => {
    const sluice = await startSluice();
    const times = [];
    sluice.intercept = (call, proceed) => {
      if (!STORE(call)) return proceed();
      times.push(sluice.now);
      throw new Error("D1 DB is overloaded.");
    };

    expect((await sluice.post("readings", reading())).status).toBe(503);
    expect(times).toHaveLength(4);
    expect(times[3] - times[0]).toBeGreaterThan(2 * SECOND_MS);
    expect(times[3] - times[0]).toBeLessThan(3 * SECOND_MS);
  });

  test("three times after it has landed makes one request", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(STORE, { when: "after", times: 3 });

    expect((await sluice.ingest("readings", reading())).status).toBe("succeeded");
    expect(await sluice.sql("SELECT seq FROM sluice_requests")).toHaveLength(1);
  });
});

describe("a group commit", () => {
  /** A request every `everyMs`, each of whose writes takes as long as `durationAt` says. */
  async function run({ requests, everyMs, durationAt, thenMs }) {
    const [clock, commit] = [manualClock(), new GroupCommit()];
    const [writes, waits] = [[], []];
    const write = (entries) => {
      writes.push({ at: clock.now(), entries });
      return new Promise((resolve) => clock.startTimer(durationAt(clock.now()), resolve));
    };
    for (let entry = 0; entry < requests; entry++) {
      const joinedAt = clock.now();
      commit.join(entry, write, clock).then(() => waits.push(clock.now() - joinedAt));
      await clock.advance(everyMs);
    }
    await clock.advance(thenMs);
    return { writes, waits };
  }

  test("overlaps its writes, so that a request waits little more than one round trip", async () => {
    const { writes, waits } = await run({
      requests: 300,
      everyMs: 3,
      durationAt: () => 120,
      thenMs: 500,
    });

    expect(writes.flatMap(({ entries }) => entries)).toEqual([...Array(300).keys()]);
    expect(writes.length).toBeLessThan(80);
    expect(Math.max(...waits.slice(100))).toBeLessThan(145);
  });

  test("adds a few writes to a stall of a minute, and answers everyone once it ends", async () => {
    const durationAt = (now) => Math.max(MINUTE_MS - now, 30);
    const { writes, waits } = await run({
      requests: 600,
      everyMs: 100,
      durationAt,
      thenMs: SECOND_MS,
    });

    expect(writes.filter(({ at }) => at < MINUTE_MS).length).toBeLessThanOrEqual(10 + 4);
    expect(waits).toHaveLength(600);
  });

  test("neither waits for nor writes the requests that were cancelled in a stall", async () => {
    const [clock, commit] = [manualClock(), new GroupCommit()];
    for (let entry = 0; entry < 40; entry++) {
      commit.join(entry, () => new Promise(() => {}), clock);
      await clock.advance(entry < 10 ? 5 : SECOND_MS);
    }
    clock.dropTimers();
    await clock.advance(10 * MINUTE_MS);
    const writes = [];
    commit.join("new", async (entries) => writes.push(entries), clock);
    await clock.advance(1);

    expect(writes).toEqual([["new"]]);
  });
});

describe("bodies in flight", () => {
  const large = JSON.stringify({ records: [reading()], padding: "x".repeat(9_000_000) });
  const declared = { "content-length": String(large.length) };

  const gzip = (text) =>
    new Response(new Response(text).body.pipeThrough(new CompressionStream("gzip"))).bytes();
  const GZIP = { "content-encoding": "gzip" };

  /** It fires at once. */
  const startTimer = (_ms, fire) => {
    const timer = setTimeout(fire, 0);
    return () => clearTimeout(timer);
  };

  /** Two large posts whose writes wait for `release`. */
  async function startFull() {
    const sluice = await startSluice(options, { platform: { startTimer } });
    const queued = await sluice.send("readings", large);
    const [released, bothHeld] = [Promise.withResolvers(), Promise.withResolvers()];
    let held = 0;
    sluice.intercept = async (_call, proceed) => {
      if (++held === 2) bothHeld.resolve();
      await released.promise;
      return proceed();
    };
    const posts = [sluice.post("readings", large, declared), sluice.post("readings", large)];
    await bothHeld.promise;
    sluice.intercept = passThrough;
    const finish = () => {
      released.resolve();
      return Promise.all(posts);
    };
    return { sluice, queued, finish };
  }

  test("a third large one is refused, a small one is not, and the consumer waits too", async () => {
    const { sluice, queued, finish } = await startFull();

    for (const headers of [declared, {}]) {
      const refused = await sluice.post("readings", large, headers);
      expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "5"]);
    }
    const small = await sluice.send("readings", reading(1));
    await sluice.consume();
    expect((await sluice.receipt(small)).status).toBe("succeeded");
    expect(await sluice.receipt(queued)).toMatchObject({ status: "queued", attempts: [] });

    expect(await finish()).toMatchObject([{ status: 202 }, { status: 202 }]);
    await sluice.consume(sluice.queues.take(undefined, 1));
    expect((await sluice.receipt(queued)).status).toBe("succeeded");
  });

  test("a compressed one counts as what it inflates to", async () => {
    const { sluice, finish } = await startFull();
    const middling = JSON.stringify({ records: [reading()], padding: "x".repeat(1_000_000) });

    expect((await sluice.post("readings", await gzip(large), GZIP)).status).toBe(503);
    expect((await sluice.post("readings", await gzip(middling), GZIP)).status).toBe(202);
    await finish();
  });

  test("slow uploads that have sent little do not shut out a large one", async () => {
    const sluice = await startSluice(options, { platform: { startTimer } });
    const uploads = Array.from({ length: 3 }, () => new TransformStream());
    const posts = uploads.map(({ readable }) => sluice.post("readings", readable));
    const writers = uploads.map(({ writable }) => writable.getWriter());
    const send = (text) =>
      Promise.all(writers.map((to) => to.write(new TextEncoder().encode(text))));
    await send(" ".repeat(70_000));
    await send(JSON.stringify(reading()));

    expect((await sluice.post("readings", large, declared)).status).toBe(202);
    for (const writer of writers) writer.close();
    expect(await Promise.all(posts)).toMatchObject(Array(3).fill({ status: 202 }));
  });

  test("those that all need more room do not wait for each other", async () => {
    const [clock, bytes] = [manualClock(), new BytesInFlight()];
    const rooms = Array.from({ length: 20 }, () => bytes.reserve(clock));
    for (const room of rooms) await room.resize(1_000_000);
    const grown = rooms.map((room) => room.resize(10_000_000).finally(room.release));
    await clock.advance(2 * SECOND_MS);

    expect(await Promise.all(grown)).toEqual(Array(20).fill(true));
  });
});

test("a large envelope's members are parsed only when they are read, and read as usual", () => {
  const padding = Array(30_000).fill("{}");
  const text = `{"a":0, "meta": {"shop":"A","padding":[${padding}]}, "__proto__":1, "a":9007199254740993}`;
  const envelope = parseLazily(text);
  const isParsed = (object, name) => "value" in Object.getOwnPropertyDescriptor(object, name);

  expect([envelope.meta.shop, envelope.a]).toEqual(["A", 9007199254740993n]);
  expect(isParsed(envelope.meta, "padding")).toBe(false);
  expect(Object.keys(envelope)).toEqual(["a", "meta", "__proto__"]);
  expect(structuredClone(envelope).meta.padding).toHaveLength(30_000);
});
