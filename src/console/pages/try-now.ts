import { pauseStateSchema } from "../../admin/sources/pause.ts";
import { checkReady, tryNow } from "../../admin/sources/try-now.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { counted } from "../format.ts";
import { subjectLink } from "../links.ts";
import { addChange, impossible } from "../parts/routes.tsx";

const EFFECTS = {
  source: "Its retrying requests run at once. Each uses up an attempt if it fails again.",
  destination:
    "Any back-off ends, and its retrying deliveries are called at once. Each uses up an attempt " +
    "if it fails again.",
};

const NOTHING_WAITS = "No retry is waiting for its time.";

export function addTryNow(pages: Pages): void {
  for (const kind of ["source", "destination"] as const) {
    addChange(pages, `/${kind}s/:name/try-now`, {
      section: "Map",
      target: pauseStateSchema.pick({ name: true }),
      async ask(context, { name }) {
        const ready = await checkReady(context, { kind, name });
        const backTo = subjectLink(kind, name);
        if (!ready.ok) return impossible("Nothing to try", ready, backTo);
        if (!ready.value.hasRetries && !ready.value.isBackedOff) {
          return ok({ title: "Nothing to try", effect: NOTHING_WAITS, backTo });
        }
        return ok({ title: `Try ${name} now?`, effect: EFFECTS[kind], verb: "Try now", backTo });
      },
      make: (context, input) => tryNow(context, { ...input, kind }),
      report({ broughtForward, endedBackOff, hasMore }) {
        const done = [
          endedBackOff && "Ended the back-off.",
          broughtForward > 0 && `Brought ${counted(broughtForward, "retry", "retries")} forward.`,
          hasMore && "There may be more, so repeat this for the rest.",
        ].filter(Boolean);
        if (done.length === 0)
          return { tone: "warn", text: `Nothing was changed. ${NOTHING_WAITS}` };
        return { tone: hasMore ? "warn" : "good", text: done.join(" ") };
      },
      next: ({ name }) => subjectLink(kind, name),
    });
  }
}
