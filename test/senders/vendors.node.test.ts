import { createHmac, generateKeyPairSync, sign } from "node:crypto";
import { createRequire } from "node:module";
import { sign as signAsGithub } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { hubspot } from "../../src/senders/hubspot.ts";
import { meta } from "../../src/senders/meta.ts";
import { paddle } from "../../src/senders/paddle.ts";
import { sendgrid } from "../../src/senders/sendgrid.ts";
import { slack } from "../../src/senders/slack.ts";
import { square } from "../../src/senders/square.ts";
import { standardWebhooks } from "../../src/senders/standard-webhooks.ts";
import { twilio } from "../../src/senders/twilio.ts";
import { zoom } from "../../src/senders/zoom.ts";

const require = createRequire(import.meta.url);
const Twilio = require("twilio/lib/webhooks/webhooks.js");
const { EventWebhook } = require("@sendgrid/eventwebhook");
const { Paddle } = require("@paddle/paddle-node-sdk");

const KEY = "a secret for the vectors";
const BODY = '{"note":"café"}';
const CALLED = "https://hooks.example.com/v1/ingest/hook?site=north";
const NOW = 1_772_409_600_000;

const requestOf = ({ url = CALLED, body = BODY, now = NOW, headers = {} }) => ({
  method: "POST",
  url,
  now,
  body: Buffer.from(body),
  headers: new Headers(headers),
});

const FIELDS = { To: "+15005550006", Body: "café & tea", MediaUrl: ["b", "a"] };
const FORM = "To=%2B15005550006&Body=caf%C3%A9+%26+tea&MediaUrl=b&MediaUrl=a";
const HASHED_URL = `${CALLED}&bodySHA256=${Twilio.getExpectedBodyHash(BODY)}`;
const twilioHeader = (url, fields, algorithm?) => ({
  "x-twilio-signature": Twilio.getExpectedTwilioSignature(KEY, url, fields, algorithm),
  ...(algorithm && { "x-twilio-webhooks-signature-settings": `key=k,algorithm=${algorithm}` }),
});

const pair = generateKeyPairSync("ec", { namedCurve: "P-256" });
const PUBLIC_KEY = pair.publicKey.export({ type: "spki", format: "der" }).toString("base64");
const sendgridHeaders = () => ({
  "x-twilio-email-event-webhook-signature": sign(
    "sha256",
    Buffer.from(`1${BODY}`),
    pair.privateKey,
  ).toString("base64"),
  "x-twilio-email-event-webhook-timestamp": "1",
});

const paddleHeader = (seconds) =>
  `ts=${seconds};h1=${createHmac("sha256", KEY).update(`${seconds}:${BODY}`).digest("hex")}`;

const VECTORS = {
  "Slack, from its manual": {
    auth: slack("S"),
    key: "8f742231b10e8888abcd99yyyzzz85a5",
    now: 1_531_420_618_000,
    body:
      "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V" +
      "&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
      "&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F" +
      "96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
    headers: {
      "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
      "x-slack-request-timestamp": "1531420618",
    },
  },
  "HubSpot, from its manual": {
    auth: hubspot("S"),
    key: "cfc68c0b-4b4e-4ef8-b764-95350e4ea479",
    now: 1_752_613_922_216,
    url: "https://webhook.site/335453f5-94b3-49d9-b684-a55354d4b8df",
    body:
      '[{"eventId":531833541,"subscriptionId":3923621,"portalId":48807704,"appId":16111050,' +
      '"occurredAt":1752613920733,"subscriptionType":"contact.creation","attemptNumber":0,' +
      '"objectId":138017612137,"changeFlag":"CREATED","changeSource":"CRM_UI","sourceId":"userId:76023669"}]',
    headers: {
      "x-hubspot-signature-v3": "gbj1XPRvUt0noT7i7fXfTzOD4sLzQmf0VT28ZYq0EYg=",
      "x-hubspot-request-timestamp": "1752613922216",
    },
  },
  "Square, as square 46.0.0 accepts it": {
    auth: square("S"),
    headers: { "x-square-hmacsha256-signature": "IjggvPqYuGMMF6xY9O74wQSitmBfulJ977d4jaZOjeU=" },
  },
  "Zoom, as @zoom/rivet 0.4.0 accepts it": {
    auth: zoom("S"),
    headers: {
      "x-zm-signature": "v0=1a27a443d9074d86ec290993f370e0ad3194a7355ea57680dc840ceba8dfff27",
      "x-zm-request-timestamp": "1772409600",
    },
  },
  "Meta, which signs as GitHub does": {
    auth: meta("S", "T"),
    headers: { "x-hub-signature-256": await signAsGithub(KEY, BODY) },
  },
  Paddle: { auth: paddle("S"), headers: { "paddle-signature": paddleHeader(NOW / 1000) } },
  SendGrid: { auth: sendgrid("S"), key: PUBLIC_KEY, headers: sendgridHeaders() },
  "Twilio's form": { auth: twilio("S"), body: FORM, headers: twilioHeader(CALLED, FIELDS) },
  "Twilio's form, signed with the port and SHA-256": {
    auth: twilio("S"),
    body: FORM,
    headers: twilioHeader(CALLED.replace(".com", ".com:443"), FIELDS, "HMAC_SHA256"),
  },
  "Twilio's JSON": { auth: twilio("S"), url: HASHED_URL, headers: twilioHeader(HASHED_URL, {}) },
  "Standard Webhooks, with the secret as typed": {
    auth: standardWebhooks("S", { secretAsTyped: true }),
    headers: {
      "webhook-signature": new Webhook(KEY, { format: "raw" }).sign("m1", new Date(NOW), BODY),
      "webhook-id": "m1",
      "webhook-timestamp": String(NOW / 1000),
    },
  },
};

describe.for(Object.entries(VECTORS))("%s", ([name, { auth, key = KEY, ...vector }]) => {
  const verify = async (changes) =>
    (await auth.verify(requestOf({ ...vector, ...changes }), key)).code;

  test("passes, and is refused with any byte changed", async () => {
    expect(await verify({})).toBeUndefined();
    const { body } = requestOf(vector);
    for (const at of body.keys()) {
      expect(await verify({ body: body.with(at, body[at] ^ 1) })).toBe("unauthorized");
    }
  });

  test("is refused with any header missing or malformed, and never throws", async () => {
    for (const header of Object.keys(vector.headers)) {
      for (const value of ["", "=", "%%%", "MAA=", "ts=;h1=", "9".repeat(400)]) {
        expect(await verify({ headers: { ...vector.headers, [header]: value } })).toBe(
          "unauthorized",
        );
      }
    }
  });

  test("binds the URL and the time, where the sender signs them", async () => {
    const moved = await verify({ url: requestOf(vector).url.replace("hook", "look") });
    expect(moved !== undefined).toBe(/HubSpot|Square|Twilio/.test(name));
    const late = await verify({ now: requestOf(vector).now + 301_000 });
    expect(late !== undefined).toBe(/Slack|HubSpot|Zoom|Paddle|Standard/.test(name));
  });
});

test("Paddle's package accepts the vector, and what the preset signs", async () => {
  const now = Date.now();
  const { headers } = await paddle("S").sign(requestOf({ now }), KEY);
  expect(headers["Paddle-Signature"]).toBe(paddleHeader(Math.floor(now / 1000)));
  const { webhooks } = new Paddle("key");
  expect(await webhooks.isSignatureValid(BODY, KEY, headers["Paddle-Signature"])).toBe(true);
});

test("SendGrid's package accepts the vector, and the preset takes integers of every length", async () => {
  const vendor = new EventWebhook();
  const [signature, timestamp] = Object.values(VECTORS.SendGrid.headers);
  const key = vendor.convertPublicKeyToECDSA(PUBLIC_KEY);
  expect(vendor.verifySignature(key, BODY, signature, timestamp)).toBe(true);

  const pem = pair.publicKey.export({ type: "spki", format: "pem" });
  const byLength = new Map();
  // DER drops an integer's leading zeros, which one signature in some hundreds has.
  while (!byLength.has(69) || !byLength.has(72)) {
    const headers = sendgridHeaders();
    byLength.set(Buffer.from(Object.values(headers)[0], "base64").length, headers);
  }
  for (const headers of byLength.values()) {
    expect((await sendgrid("S").verify(requestOf({ headers }), pem)).ok).toBe(true);
  }
  expect((await sendgrid("S").verify(requestOf({}), "no key")).code).toBe("not_configured");
});

test("HubSpot's URL is signed with some of its escapes decoded", async () => {
  const signed = (url) => hubspot("S").sign(requestOf({ url: `${CALLED}${url}` }), KEY);
  expect(await signed("%3A%2F%3F%40%21%24%27%28%29%2A%2C%3B")).toEqual(
    await signed(":/?@!$'()*,;"),
  );
  expect(await signed("%26")).not.toEqual(await signed("&"));
});

test("Zoom's challenge is answered as @zoom/rivet 0.4.0 answers it", async () => {
  const body = '{"event":"endpoint.url_validation","payload":{"plainToken":"plain"}}';
  const encryptedToken = "966c1eadc740f032f87390481a7c711d53b5c29baa1fd54377a80e509a8332cc";
  expect(await zoom("S").handshake(requestOf({ body }), KEY)).toEqual({
    json: { plainToken: "plain", encryptedToken },
  });
});

test("a value that Twilio signed cannot be sent again as a line of NDJSON", async () => {
  const headers = twilioHeader(CALLED, { Body: "\n{}\n" });
  const passes = async (body) => (await twilio("S").verify(requestOf({ body, headers }), KEY)).ok;
  expect([await passes("Body=%0A{}%0A"), await passes("Body=\n{}\n")]).toEqual([true, false]);
});
