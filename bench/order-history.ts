// Many retained orders, in seconds: one order of each customer is posted, and SQL copies the rest.
import { CATALOGUE, CUSTOMERS, savedOrders } from "./orders.ts";
import { run, untilIdle } from "./round.ts";

/** The tables in which an order leaves rows, parents first. */
const TABLES = [
  "sluice_requests",
  "sluice_payloads",
  "sluice_items",
  "sluice_events",
  "sluice_deliveries",
  "orders",
  "order_lines",
];

/** All are equally long, so a copied payload keeps its size. */
const prefixOf = (copy: number) => `h${String(copy).padStart(4, "0")}-`;

/**
 * Leaves this many requests of one order for each customer. A copy has ids of its own, and is older
 * in receipt order. Its times, stamps and fingerprints are the original's: an erasure reads none.
 * The Worker needs the bucket, with which `seq` follows the clock and so has room below it.
 */
export async function seedOrders(worker, ordersEach: number) {
  const select = async (query) => (await worker.sql(query)).results;
  await worker.sql(CATALOGUE);
  await run(worker, savedOrders(CUSTOMERS, 1, prefixOf(0)));
  await untilIdle(worker);
  const [{ span }] = await select("SELECT max(seq) - min(seq) + 1 AS span FROM sluice_requests");

  const columns = new Map();
  for (const table of TABLES) {
    columns.set(table, await select(`SELECT name, type FROM pragma_table_info('${table}')`));
    await worker.sql(`CREATE TABLE posted_${table} AS SELECT * FROM ${table}`);
  }
  for (let copy = 1; copy < ordersEach; copy++) {
    const insert = (table) => {
      const values = columns.get(table).map((column) => copyOf(table, column, copy, span));
      return `INSERT INTO ${table} SELECT ${values} FROM posted_${table}`;
    };
    await worker.sql(...TABLES.map(insert));
  }
  await worker.sql(...TABLES.map((table) => `DROP TABLE posted_${table}`));
}

/** The SQL for a column's value in a copy. */
function copyOf(table: string, { name, type }, copy: number, span: number): string {
  const column = `"${name}"`;
  const label = `${table}.${name}`;
  if (label === "sluice_deliveries.seq") return "NULL";
  if (label === "sluice_requests.seq" || ["request_seq", "late_seq"].includes(name)) {
    return `${column} - ${copy * span}`;
  }
  const isOpaqueId = ["sluice_requests.id", "sluice_deliveries.key"].includes(label);
  if (isOpaqueId || name === "request_id" || name === "topic") {
    return `substr(${column}, 1, length(${column}) - 8) || '${copy.toString(16).padStart(8, "0")}'`;
  }
  const isText = type.toLowerCase() === "text";
  return isText ? `replace(${column}, '${prefixOf(0)}', '${prefixOf(copy)}')` : column;
}
