/** The text of a file in test/surface. */
export const listed = (lines: string[]) => `${[...new Set(lines)].sort().join("\n")}\n`;

export const linesOf = (text: string) => text.trimEnd().split("\n");

/** What a release promised and today's surface lacks. */
export const missing = (promised: string[], today: string[]) => [
  ...new Set(promised).difference(new Set(today)),
];
