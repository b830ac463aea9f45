import type { FC } from "hono/jsx";
import { describeSources } from "../../admin/sources/describe-sources.ts";
import { type Preview, preview } from "../../admin/trials/preview.ts";
import { messageOf, type Result, refuse } from "../../base/errors.ts";
import type { Source } from "../../define/source.ts";
import { series } from "../../monitor/series.ts";
import { status } from "../../monitor/status.ts";
import { baseUrlOf, formOf, type PageContext, type Pages } from "../context.ts";
import { exampleOf, headerLines } from "../example.ts";
import { formatNumber, formatShare, words } from "../format.ts";
import { Card, Figures, Notice } from "../parts/blocks.tsx";
import { Charts, SpanTabs, spanOf } from "../parts/charts.tsx";
import { REFRESH_SECONDS } from "../parts/page.tsx";
import { PreviewedItem } from "../parts/previewed-item.tsx";
import { RecentSnapshots, readRecentSnapshots } from "../parts/recent-snapshots.tsx";
import { showRefusal } from "../parts/refusal.tsx";
import { Setup } from "../parts/source-setup.tsx";
import { Lag, SubjectLinks, SubjectPage, sourcesOf } from "../parts/subject.tsx";
import { Tenants } from "../parts/tenants.tsx";
import { Ago, Count, Outcomes } from "../parts/values.tsx";

/** What was typed into the preview box, and what came of it. */
interface PreviewForm {
  body: string;
  headers: string;
  tenant?: string;
  result: Result<Preview>;
}

export function addSource(pages: Pages): void {
  pages.get("/sources/:name", (c) => showSource(c, c.req.param("name")));

  pages.post("/sources/:name", async (c) => {
    const source = c.req.param("name");
    const { body = "", headers = "", tenant } = await formOf(c);
    const request = requestOf(c.req.url, headers, body);
    const result = request.ok
      ? await preview(c.env.context, { source, tenant: tenant?.trim(), request: request.value })
      : request;
    return showSource(c, source, { body, headers, tenant, result });
  });
}

function requestOf(url: string, headerText: string, body: string): Result<Request> {
  const lines = headerText.split("\n").filter((line) => line.trim() !== "");
  const headers = lines.map((line) => line.trim().split(/\s*:(.*)/, 2));
  try {
    return { ok: true, value: new Request(url, { method: "POST", headers, body }) };
  } catch (error) {
    return refuse("invalid_request", `Write one "Name: value" a line. ${messageOf(error)}`);
  }
}

async function showSource(
  c: PageContext,
  typedName: string,
  tried?: PreviewForm,
): Promise<Response> {
  const { context } = c.env;
  const name = typedName.toLowerCase();
  const span = spanOf(c);
  const [now, history, snapshots] = await Promise.all([
    status(context),
    series(context, { span, source: name }),
    readRecentSnapshots(context, name),
  ]);
  const subject = sourcesOf(now).find((source) => source.name === name);
  if (!subject) return showRefusal(c, refuse("not_found", "No source has this name."));
  const source = context.config.sources.get(name);
  const description = describeSources(context).sources.find((source) => source.name === name);
  const repliesOf = description?.repliesOf ?? [];
  const { lastRefusedAt, totals } = subject;
  const refusals = Object.entries(totals.refusals).map(
    ([code, count]) => `${formatNumber(count)} ${words(code)}`,
  );
  return c.render(
    <SubjectPage
      status={now}
      subject={subject}
      note={
        repliesOf.length > 0 && [
          " · takes the replies of ",
          <SubjectLinks kind="destination" names={repliesOf} />,
        ]
      }
      refreshSeconds={subject.backlog > 0 && !tried ? REFRESH_SECONDS : undefined}
    >
      {subject.paused && (
        <Notice tone="quiet">Requests are still accepted, and wait until it resumes.</Notice>
      )}
      {!source && <Notice tone="warn">The deployed code no longer lists this source.</Notice>}
      <Card
        padded
        footer={
          refusals.length > 0 && [
            `Refused so far: ${refusals.join(", ")}.`,
            lastRefusedAt && [" The last was ", <Ago at={lastRefusedAt} />, "."],
          ]
        }
      >
        <Figures
          of={{
            Lag: <Lag subject={subject} />,
            Backlog: <Count value={subject.backlog} />,
            "Waiting items": totals.items.waiting > 0 && <Count value={totals.items.waiting} />,
            "Dead letters": <Count value={subject.deadLetters} tone="bad" />,
            "Rejected, 15 min": formatShare(subject.shares.error),
            "Duplicate, 15 min": formatShare(subject.shares.duplicate),
            "Retried, 15 min": formatShare(subject.shares.retry),
          }}
        />
      </Card>
      {(description?.tenants || subject.pausedTenants) && (
        <Tenants source={subject} hasKeys={description?.tenants === "keys"} />
      )}
      {snapshots && <RecentSnapshots source={name} requests={snapshots} />}
      {subject.lastRequestAt && (
        <>
          <div class="heading">
            <h2>Traffic</h2>
            <SpanTabs span={span} />
          </div>
          <Charts series={history} />
        </>
      )}
      {source && description && (
        <>
          <Setup description={description} source={source} baseUrl={baseUrlOf(c)} />
          <PreviewBox source={source} tried={tried} />
        </>
      )}
    </SubjectPage>,
  );
}

const PreviewBox: FC<{ source: Source; tried?: PreviewForm }> = ({ source, tried }) => {
  const example = exampleOf(source);
  return (
    <Card title="Preview a body" aside={<small>Nothing is written or sent</small>} padded>
      <form id="preview" class="stack" method="post" action="#preview">
        <div class="pair">
          <label class="field">
            <span>Body</span>
            <textarea name="body" rows={9} spellcheck={false} required>
              {tried?.body ?? JSON.stringify(example.item, null, 2)}
            </textarea>
          </label>
          <label class="field">
            <span>Headers</span>
            <textarea name="headers" rows={3} spellcheck={false}>
              {tried?.headers ?? headerLines(example).join("\n")}
            </textarea>
          </label>
        </div>
        {source.auth.tenantOf && (
          <label class="field">
            <span>Tenant</span>
            <input name="tenant" value={tried?.tenant} required />
          </label>
        )}
        <div>
          <button type="submit" class="primary">
            Preview
          </button>
        </div>
      </form>
      {tried && <PreviewResult result={tried.result} />}
    </Card>
  );
};

const PreviewResult: FC<{ result: Result<Preview> }> = ({ result }) => {
  if (!result.ok) return <Notice tone="bad">{result.detail}</Notice>;
  const { counts, items } = result.value;
  if (items.length === 0) return <Notice tone="quiet">The body has no items.</Notice>;
  return (
    <div class="card">
      <div class="heading">
        <h3>What would happen</h3>
        <Outcomes counts={counts} />
      </div>
      <ol class="entries">
        {items.map((item) => (
          <PreviewedItem item={item} />
        ))}
      </ol>
    </div>
  );
};
