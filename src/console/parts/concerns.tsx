import type { FC } from "hono/jsx";
import type { Status } from "../../monitor/status-schema.ts";
import { capitalised, counted, words } from "../format.ts";
import { erasureLink, link, subjectLink } from "../links.ts";
import { Ago, toneOf } from "./values.tsx";

type Alert = Status["alerts"][number];
type Concern = Status["concerns"][number];

/** With these, a line about one erasure links to its page. */
type Erasures = { erasures?: Status["erasures"] };

export const Alerts: FC<{ alerts: readonly Alert[] } & Erasures> = ({ alerts, erasures }) =>
  alerts.length === 0 ? null : (
    <section class="notice bad">
      <h2>{counted(alerts.length, "alert is", "alerts are")} firing</h2>
      <ul class="stack tight">
        {alerts.map((alert) => (
          <li>
            <Line
              code={alert.rule}
              subject={alert.subject}
              summary={alert.summary}
              erasures={erasures}
            />
            <small>
              fired <Ago at={alert.firedAt} />
            </small>
          </li>
        ))}
      </ul>
    </section>
  );

export const Concerns: FC<{ concerns: readonly Concern[] } & Erasures> = ({
  concerns,
  erasures,
}) => {
  if (concerns.length === 0) return null;
  const isBad = concerns.some(({ code }) => toneOf(code) === "bad");
  return (
    <section class={isBad ? "notice bad" : "notice warn"}>
      <h2>{counted(concerns.length, "thing needs", "things need")} a look</h2>
      <ul class="stack tight">
        {concerns.map((concern) => (
          <li>
            <Line {...concern} erasures={erasures} />
          </li>
        ))}
      </ul>
    </section>
  );
};

type Topic = Omit<Concern, "code"> & { code: Concern["code"] | Alert["rule"] } & Erasures;

const Line: FC<Topic> = (topic) => (
  <span>
    <a href={remedyLink(topic)}>{capitalised(words(topic.code))}</a>. {topic.summary}
  </span>
);

const FOR_THE_DOCTOR: Topic["code"][] = [
  "sweep_stopped",
  "work_stuck",
  "stuck",
  "stalled",
  "database_unreachable",
  "database_down",
  "misplaced",
  "bucket_unreachable",
  "requests_spooled",
];

function erasuresLink(count = 0, id?: string | null): string {
  return count === 1 && id ? erasureLink(id) : link("/erasures");
}

function remedyLink({ code, subject, erasures }: Topic): string {
  if (FOR_THE_DOCTOR.includes(code)) return link("/doctor");
  if (code === "erasure_failed") return erasuresLink(erasures?.failed, erasures?.lastFailedId);
  if (code === "erasure_slow") return erasuresLink(erasures?.running, erasures?.oldestRunningId);
  if (code === "replay_failed") return link("/replays");
  if (code === "unknown_source") return link("/map");
  if (subject === null) return link("");
  const filter = { [subject.kind]: subject.name };
  if (code === "dead_letters") return link("/dead-letters", filter);
  if (code === "held_snapshots") return link("/snapshots", filter);
  if (code === "waiting") return link("/requests", { ...filter, status: "waiting" });
  if (code === "retrying" || code === "failing") {
    const list = subject.kind === "source" ? "/requests" : "/deliveries";
    return link(list, code === "retrying" ? { ...filter, status: "retrying" } : filter);
  }
  return subjectLink(subject.kind, subject.name);
}
