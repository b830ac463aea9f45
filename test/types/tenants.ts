// Compiled, never run. Each `@ts-expect-error` fails the build if its line starts to compile.
import { meterReadings } from "../../src/app/tables.ts";
import { target } from "../../src/sluice.ts";

const rows = target(meterReadings, {
  tenant: "tenant",
  key: ["deviceId", "at"],
  scope: ["deviceId"],
});
const key = { deviceId: "pump", at: "2026-03-01T10:00:00Z" };

rows.upsert({ ...key, value: 1 });
rows.remove(key);
rows.replace({ deviceId: "pump" }, [{ at: key.at, value: 1 }]);

// @ts-expect-error: Sluice fills the tenant
rows.upsert({ ...key, value: 1, tenant: "acme" });
// @ts-expect-error: in a key too
rows.remove({ ...key, tenant: "acme" });
// @ts-expect-error: no such column
target(meterReadings, { tenant: "org", key: ["deviceId", "at"] });
