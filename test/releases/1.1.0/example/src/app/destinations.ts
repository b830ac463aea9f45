import { destination } from "sluice-d1";

export const accounting = destination<{ purchaseId: string; amountMinor: number }>({
  url: "ACCOUNTING_URL",
  secret: "ACCOUNTING_SECRET",
});

/** A Slack incoming webhook works as it is. While the URL is unset, alerts are only shown. */
export const alerts = destination({ url: "ALERTS_URL", unsigned: true });
