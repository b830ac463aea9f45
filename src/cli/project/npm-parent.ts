import { spawnSync } from "node:child_process";

/** Short enough that the port is free before a restart has run its migrations. */
const POLL_MS = 500;

/**
 * Calls back once the npm that started this process is gone. npm cannot pass SIGKILL on, and the
 * shell between the two swallows SIGTERM, so the server would stay behind and hold its port.
 */
export function whenNpmExits(callback: () => void): void {
  const pids = ancestorsUpToNpm(process.ppid);
  const timer = setInterval(() => {
    if (pids.every(isAlive)) return;
    clearInterval(timer);
    callback();
  }, POLL_MS).unref();
}

/** Empty if npm is not among them, or there is no `ps` to ask. */
function ancestorsUpToNpm(pid: number): number[] {
  const { stdout } = spawnSync("ps", ["-o", "ppid=,args=", "-p", `${pid}`], { encoding: "utf8" });
  const [parent, program] = stdout?.trim().split(/\s+/) ?? [];
  if (program === "npm") return [pid];
  const above = Number(parent) > 1 ? ancestorsUpToNpm(Number(parent)) : [];
  return above.length > 0 ? [pid, ...above] : [];
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
