// Sluice's ids are UUIDs. One of version 4 belongs to the first database. Any other database makes
// ids of version 8, with its number in the next three digits: 5f0c91d2-77aa-8003-9d2e-….

const VERSION_AT = 14;
const NUMBER_DIGITS = 3;

export function idInDatabase(uuid: string, number: number): string {
  if (number === 0) return uuid;
  const group = `8${number.toString(16).padStart(NUMBER_DIGITS, "0")}`;
  return uuid.slice(0, VERSION_AT) + group + uuid.slice(VERSION_AT + group.length);
}

/** The number of the database that made the first id in a text, or else that of the first database. */
export function databaseOfId(text: string): number {
  const [, digits = "0"] = /[\da-f]{8}-[\da-f]{4}-8([\da-f]{3})-[\da-f]{4}-/i.exec(text) ?? [];
  return Number.parseInt(digits, 16);
}
