import { z } from "zod";
import { github, id, instant, source, target } from "sluice-d1";
import { githubIssues } from "./tables.ts";

// `updated_at` is in whole seconds, and deleting an issue does not move it. A rank settles the tie.
const issueRows = target(githubIssues, { key: ["id"], version: ["instant", "integer"] });
const RANK = { changed: 0, deleted: 1 };

export const githubEvents = source({
  auth: github("GITHUB_WEBHOOK_SECRET"),
  event: { types: ["issues"], entity: "issue.id" },
  schema: z.object({
    action: z.string(),
    repository: z.object({ full_name: z.string() }),
    issue: z.object({
      id: id(),
      number: z.int(),
      title: z.string(),
      state: z.string(),
      updated_at: instant(),
    }),
  }),
  handle: ({ action, repository, issue }) => {
    const { id, number, title, state, updated_at: updatedAt } = issue;
    if (action === "deleted") {
      return [issueRows.remove({ id }, { version: [updatedAt, RANK.deleted] })];
    }
    const row = { id, repository: repository.full_name, number, title, state };
    return [issueRows.upsert(row, { version: [updatedAt, RANK.changed] })];
  },
});
