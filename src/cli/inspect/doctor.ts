import { setTimeout as sleep } from "node:timers/promises";
import { PROBE_WAIT_SECONDS } from "../../base/limits.ts";
import { SECOND_MS } from "../../base/time.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { wholeNumber } from "../terminal/arguments.ts";
import { counted, note, print, printTable, report } from "../terminal/output.ts";

type Checkup = AnswerOf<"GET /v1/admin/doctor">;
type Finding = Checkup["findings"][number];

interface DoctorOptions extends ClientOptions {
  wait: number;
}

export const doctorCommand = clientCommand("doctor")
  .summary("check a running deployment, and say how to mend it")
  .description(
    "Checks the migrations, each target's table, the secrets, the bucket and the sweep, and " +
      "sends a test message through each queue. Exits with 2 if a check fails.",
  )
  .option(
    "--wait <seconds>",
    "how long the test messages may take",
    wholeNumber,
    PROBE_WAIT_SECONDS,
  )
  .examples(
    "sluice doctor",
    "sluice doctor --url https://inbox.example.com --env-file .env.deployed",
  )
  .action(async (options: DoctorOptions) => {
    const checkup = await examine(new Client(options), options.wait);
    report(options, checkup, show);
    if (checkup.findings.some(hasFailed)) process.exitCode = EXIT.trouble;
  });

async function examine(client: Client, waitSeconds: number): Promise<Checkup> {
  const { probe } = await client.call("POST /v1/admin/doctor/probes", {});
  for (let seconds = 0; ; seconds++) {
    const checkup = await client.call("GET /v1/admin/doctor", { probe });
    const isAwaited = checkup.findings.some((f) => f.check === "queue" && hasFailed(f));
    if (!isAwaited || seconds >= waitSeconds) return checkup;
    if (seconds === 3) note("Waiting for the test messages to come through the queues.");
    await sleep(SECOND_MS);
  }
}

function hasFailed({ status }: Finding): boolean {
  return status === "failed";
}

function show({ findings }: Checkup): void {
  printTable(
    findings.map(({ status, check, subject, detail, databases }) => ({
      status: status === "failed" ? "FAILED" : status,
      check,
      subject,
      detail: databases ? `${detail} (${placesOf(status, databases)})` : detail,
    })),
  );
  for (const { subject, remedy } of findings) {
    if (remedy) print("", `${subject}: ${remedy}`);
  }
  const failures = findings.filter(hasFailed).length;
  print("", failures > 0 ? `${counted(failures, "check")} failed.` : "No check failed.");
}

/** Fifty names in each line would hide the findings that matter. */
function placesOf(status: Finding["status"], databases: readonly string[]): string {
  return status === "ok" ? counted(databases.length, "database") : databases.join(", ");
}
