import { pauseStateSchema } from "../../admin/sources/pause.ts";
import { checkReady, tryNow } from "../../admin/sources/try-now.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { counted } from "../format.ts";
import { subjectLink } from "../links.ts";
import { addChange } from "../parts/routes.tsx";

const EFFECTS = {
  source: "Its retrying requests run at once. Each uses up an attempt if it fails again.",
  destination:
    "Any back-off ends, and its retrying deliveries are called at once. Each uses up an attempt " +
    "if it fails again.",
};

export function addTryNow(pages: Pages): void {
  for (const kind of ["source", "destination"] as const) {
    addChange(pages, `/${kind}s/:name/try-now`, {
      section: "Map",
      target: pauseStateSchema.pick({ name: true }),
      async ask(context, { name }) {
        const ready = await checkReady(context, { kind, name });
        if (!ready.ok) return ready;
        const backTo = subjectLink(kind, name);
        return ok({ title: `Try ${name} now?`, effect: EFFECTS[kind], verb: "Try now", backTo });
      },
      make: (context, input) => tryNow(context, { ...input, kind }),
      report({ broughtForward, hasMore }) {
        if (broughtForward === 0)
          return { tone: "warn", text: "No retry was waiting for its time." };
        const text = `${counted(broughtForward, "retry", "retries")} brought forward.`;
        return hasMore
          ? { tone: "warn", text: `${text} Repeat this for the rest.` }
          : { tone: "good", text };
      },
      next: ({ name }) => subjectLink(kind, name),
    });
  }
}
