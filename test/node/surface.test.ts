import { expect, test } from "vitest";

const modules = import.meta.glob("../../src/cli/commands/*.ts", { eager: true });

// After adding a name, `npm test -- surface -u` lists it. No line may ever leave this list.
test("the CLI has the commands and flags that it has promised, and no more", async () => {
  const commands = Object.values(modules)
    .flatMap((module) => Object.entries(module))
    .filter(([name]) => name.endsWith("Command"))
    .map(([, make]) => make());
  const lines = commands.flatMap((command) => [
    `${command.name()} ${command.usage()}`,
    ...command.options.map(({ flags }) => `${command.name()} ${flags}`),
  ]);
  await expect(`${lines.sort().join("\n")}\n`).toMatchFileSnapshot("../surface/cli.txt");
});
