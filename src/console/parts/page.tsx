import type { Child, FC, PropsWithChildren } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { keyedSources } from "../../admin/keys/keys.ts";
import { fileUrl } from "../assets/files.ts";
import type { ConsoleEnv } from "../context.ts";
import { link } from "../links.ts";
import { Notice } from "./blocks.tsx";

/** Often enough to watch an incident, and seldom enough that an open tab costs next to nothing. */
export const REFRESH_SECONDS = 10;

/** For a page whose work is under way, and soon over. */
export const PROGRESS_REFRESH_SECONDS = 2;

export const SECTIONS = {
  Overview: "",
  Requests: "/requests",
  "Dead letters": "/dead-letters",
  Deliveries: "/deliveries",
  Replays: "/replays",
  Erasures: "/erasures",
  Rows: "/rows",
  Map: "/map",
  "API keys": "/keys",
  Doctor: "/doctor",
  "Audit log": "/audit",
};

export type Section = keyof typeof SECTIONS;

export const Document: FC<PropsWithChildren<{ title: string }>> = ({ title, children }) => (
  <html lang="en">
    <head>
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>{`${title} · Sluice`}</title>
      <link rel="icon" href={fileUrl("icon.svg")} />
      <link rel="stylesheet" href={fileUrl("console.css")} />
      <script type="module" src={fileUrl("console.js")} />
    </head>
    <body>{children}</body>
  </html>
);

export const Brand: FC = () => (
  <a class="brand" href={link("")}>
    <img src={fileUrl("icon.svg")} alt="" width="22" height="22" />
    Sluice
  </a>
);

interface PageProps {
  title: string;
  /** The entry of the menu to highlight, if it is not the title. */
  section?: Section;
  /** An id or key that ends the title, and is shown as code. */
  code?: string;
  lead?: Child;
  actions?: Child;
  /** Makes the page fetch itself again at this interval. */
  refreshSeconds?: number;
}

export const Page: FC<PropsWithChildren<PageProps>> = (page) => {
  const { report, unreachable } = useRequestContext<ConsoleEnv>().var;
  return (
    <Document title={page.code ? `${page.title} ${page.code}` : page.title}>
      <div class="frame">
        <Banner section={page.section ?? page.title} />
        <main id="main" tabindex={-1}>
          <p id="offline" class="notice warn" role="alert" hidden>
            This page could not be refreshed, so it may be out of date. It keeps trying.
          </p>
          {report && (
            <div id="report">
              <Notice tone={report.tone}>{report.text}</Notice>
            </div>
          )}
          <div id="content" class="stack" data-refresh={page.refreshSeconds}>
            <div class="heading">
              <div>
                <h1>{page.code ? [page.title, " ", <code>{page.code}</code>] : page.title}</h1>
                {page.lead && <p class="muted">{page.lead}</p>}
              </div>
              {page.actions && <div class="row">{page.actions}</div>}
            </div>
            {unreachable && (
              <Notice tone="bad">
                No answer came from {unreachable.join(", ")}. This page leaves out what is there.
              </Notice>
            )}
            {page.children}
          </div>
        </main>
      </div>
    </Document>
  );
};

const Banner: FC<{ section: string }> = ({ section }) => {
  const c = useRequestContext<ConsoleEnv>();
  const sections = Object.entries(SECTIONS).filter(
    ([name]) => name !== "API keys" || keyedSources(c.env.context).length > 0,
  );
  return (
    <header>
      <a class="skip button" href="#main">
        Skip to the content
      </a>
      <Brand />
      <search class="search">
        <form action={link("/search")}>
          <input
            id="search"
            type="search"
            name="q"
            value={c.req.query("q")}
            placeholder="Search by requestId, event id or entity key"
            aria-label="Search by requestId, event id or entity key"
            aria-keyshortcuts="/"
            autocapitalize="off"
            required
          />
        </form>
      </search>
      <nav class="sections" aria-label="Sections">
        <ul>
          {sections.map(([name, path]) => (
            <li>
              <a href={link(path)} aria-current={name === section ? "page" : undefined}>
                {name}
              </a>
            </li>
          ))}
        </ul>
      </nav>
      <form class="operator" method="post" action={link("/sign-out")}>
        <small>{c.var.operator}</small>
        <button type="submit" class="small">
          Sign out
        </button>
      </form>
    </header>
  );
};
