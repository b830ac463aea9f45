import { build, type Plugin } from "esbuild";

const bundles = new Map<string, Promise<string>>();

/** The Worker with this entry as one script, made once for all the test files of a process. */
export function bundle(entry: string): Promise<string> {
  if (!bundles.has(entry)) bundles.set(entry, bundleWith(entry, []));
  return bundles.get(entry);
}

/** Wrangler's bundler and settings, without the seconds that it takes to start wrangler. */
export async function bundleWith(entry: string, plugins: Plugin[]): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    keepNames: true,
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    logLevel: "silent",
    plugins,
  });
  return outputFiles[0].text;
}
