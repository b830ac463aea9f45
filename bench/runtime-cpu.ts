import { existsSync, readFileSync } from "node:fs";

const CHILDREN = `/proc/self/task/${process.pid}/children`;

/** The unit in which Linux counts a process's time. */
const TICKS_PER_SECOND = 100;

/**
 * The CPU time of the workerd that this process has started, or NaN off Linux. It includes the HTTP
 * server and the local D1 and bucket, so it is more than the Worker's own.
 */
export function runtimeCpuSeconds(): number {
  if (!existsSync(CHILDREN)) return Number.NaN;
  const stats = readFileSync(CHILDREN, "utf8")
    .match(/\d+/g)
    .map((pid) => readFileSync(`/proc/${pid}/stat`, "utf8").split(" "));
  const [userTicks, systemTicks] = stats.find(([, name]) => name === "(workerd)").slice(13);
  return (Number(userTicks) + Number(systemTicks)) / TICKS_PER_SECOND;
}
