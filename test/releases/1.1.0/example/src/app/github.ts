import { z } from "zod";
import { type Action, github, id, instant, source, target } from "sluice-d1";
import { githubIssues } from "./tables.ts";

// `updated_at` is in whole seconds, and deleting an issue does not move it. Three ranks order the
// events of one second: the stage of the issue's life, then its state, then whether it was edited.
const issueRows = target(githubIssues, {
  key: ["id"],
  version: ["instant", "integer", "integer", "integer"],
});
const STAGE = { created: -1, changed: 0, gone: 1 };
const STATE = { open: 0, closed: 1, reopened: 2 };

const repositorySchema = z.object({ full_name: z.string() });
const issueSchema = z.object({
  id: id(),
  number: z.int(),
  title: z.string(),
  state: z.string().optional(),
  closed_at: z.string().nullish(),
  updated_at: instant(),
});
type Repository = z.output<typeof repositorySchema>;
type Issue = z.output<typeof issueSchema>;

export const githubEvents = source({
  auth: github("GITHUB_WEBHOOK_SECRET"),
  event: { types: ["issues"], entity: "issue.id" },
  schema: z.object({
    action: z.string(),
    repository: repositorySchema,
    issue: issueSchema,
    changes: z
      .object({ new_issue: issueSchema.optional(), new_repository: repositorySchema.optional() })
      .nullish(),
  }),
  targets: [issueRows],
  handle: ({ action, repository, issue, changes }) => {
    if (action === "deleted") return [remove(issue)];
    if (action === "transferred") {
      // The issue has a new id and number in its new repository.
      const { new_issue: moved, new_repository: movedTo } = changes ?? {};
      return [remove(issue), moved && movedTo && save("opened", movedTo, moved)];
    }
    // An event with no state, such as `pinned`, must not make a late `closed` look stale.
    const changesRow = ["opened", "edited", "closed", "reopened"].includes(action);
    return [(changesRow || issue.state !== undefined) && save(action, repository, issue)];
  },
});

function remove({ id, updated_at: updatedAt }: Issue): Action {
  return issueRows.remove({ id }, { version: [updatedAt, STAGE.gone, 0, 0] });
}

function save(action: string, repository: Repository, issue: Issue): Action {
  const { id, number, title, updated_at: updatedAt } = issue;
  const state = issue.state ?? (issue.closed_at && action !== "reopened" ? "closed" : "open");
  const stage = action === "opened" ? STAGE.created : STAGE.changed;
  const openRank = action === "reopened" ? STATE.reopened : STATE.open;
  const stateRank = state === "closed" ? STATE.closed : openRank;
  return issueRows.upsert(
    { id, repository: repository.full_name, number, title, state },
    { version: [updatedAt, stage, stateRank, Number(action === "edited")] },
  );
}
