import { describeSources } from "../../admin/sources/describe-sources.ts";
import { refuse } from "../../base/errors.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { status } from "../../monitor/status.ts";
import type { Pages } from "../context.ts";
import { formatDuration, formatNumber, formatShare } from "../format.ts";
import { Card, Facts, Figures, Notice } from "../parts/blocks.tsx";
import { REFRESH_SECONDS } from "../parts/page.tsx";
import { showRefusal } from "../parts/refusal.tsx";
import { destinationsOf, Lag, Secrets, SubjectPage } from "../parts/subject.tsx";
import { Count, SubjectLink } from "../parts/values.tsx";

const IF_UNKNOWN = {
  retry: "Call again, with the same key",
  stop: "Stop, and wait for an operator",
};

export function addDestination(pages: Pages): void {
  pages.get("/destinations/:name", async (c) => {
    const { context } = c.env;
    const name = c.req.param("name").toLowerCase();
    const now = await status(context);
    const subject = destinationsOf(now).find((one) => one.name === name);
    if (!subject) return showRefusal(c, refuse("not_found", "No destination has this name."));
    const destination = context.config.destinations.get(name);
    const description = describeSources(context).destinations.find((one) => one.name === name);
    const replies = context.config.replySources.get(name);
    const pauses = destination?.retryDelaysMs.map((ms) => formatNumber(ms / MINUTE_MS)).join(", ");
    return c.render(
      <SubjectPage status={now} subject={subject} refreshSeconds={REFRESH_SECONDS}>
        {subject.held && <Notice tone="warn">Deliveries are held. {subject.held.detail}</Notice>}
        <Card padded>
          <Figures
            of={{
              Lag: <Lag subject={subject} />,
              Backlog: <Count value={subject.backlog} />,
              Blocked: subject.blocked > 0 && <Count value={subject.blocked} tone="warn" />,
              "Dead letters": <Count value={subject.deadLetters} tone="bad" />,
              "Failed, 15 min": formatShare(subject.shares.error),
              "Retried, 15 min": formatShare(subject.shares.retry),
              "Delivered so far": <Count value={subject.totals.delivered} />,
            }}
          />
        </Card>
        {destination && description && (
          <Card title="Settings" padded>
            <Facts
              of={{
                Variables: <Secrets secrets={description.secrets} />,
                Signature: destination.secret ? "Standard Webhooks" : "None",
                Timeout: formatDuration(destination.timeoutMs),
                Retries: pauses ? `After pauses of ${pauses} minutes` : "None",
                "With no answer": IF_UNKNOWN[destination.ifUnknown],
                "Calls at once": destination.concurrency,
                "Calls a second":
                  Number.isFinite(destination.callsPerSecond) && destination.callsPerSecond,
                "Given up after":
                  Number.isFinite(destination.maxAgeMs) && formatDuration(destination.maxAgeMs),
                "Replies go to": replies && <SubjectLink kind="source" name={replies} />,
              }}
            />
          </Card>
        )}
      </SubjectPage>,
    );
  });
}
