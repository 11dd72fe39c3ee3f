// Bundles a job with the SDK and makes a component of it. `mrhost build` runs this as
//
//     node build.js JOB OUTPUT
//
// from a copy of the SDK, beside which it has linked the build tools as node_modules.

import { writeFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname, join, relative, resolve, sep } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

import { componentize } from "componentize-qjs";
import { rolldown } from "rolldown";

import { userFrames } from "./stack.js";

/** @import { SourceMap } from "./stack.js" */

const SDK = dirname(dirname(fileURLToPath(import.meta.url)));

/** @param {string} job */
async function bundle(job) {
  const project = dirname(job);
  const modules = new Map([
    ["mrhost:project", job],
    ["#mrhost", join(SDK, "mrhost/index.js")],
    ["node:fs", join(SDK, "component/fs.js")],
    ["fs", join(SDK, "component/fs.js")],
  ]);
  const bundler = await rolldown({
    input: join(SDK, "component/entry.js"),
    cwd: project,
    platform: "neutral",
    external: /^(wasi:|mrhost:job\/)/,
    resolve: { mainFields: ["browser", "module", "main"], aliasFields: [["browser"]] },
    checks: { pluginTimings: false },
    plugins: [{ name: "mrhost", resolveId: (id) => modules.get(id) }],
    onLog(level, log, report) {
      if (log.code !== "UNRESOLVED_IMPORT") return report(level, log);
      const name = log.exporter ?? "";
      const remedy = isBuiltin(name)
        ? "of Node's own modules, a job has only node:fs"
        : "if it is a package, run `npm install`";
      const importer = relative(project, log.id ?? job);
      report("error", `cannot find "${name}", which ${importer} imports: ${remedy}`);
    },
  });
  const { output } = await bundler.generate({
    dir: project,
    format: "esm",
    codeSplitting: false,
    sourcemap: "hidden",
    // Even the default minifier would drop the exports that follow a `throw` at module level.
    minify: false,
    // A step is named after its class, even if the SDK has one of that name.
    keepNames: true,
  });
  const { code, map } = output[0];
  /** @type {SourceMap} */
  const sourceMap = {
    sources: (map?.sources ?? []).map((source) =>
      source && !resolve(project, source).startsWith(SDK + sep) ? source : null,
    ),
    mappings: `;${map?.mappings}`,
  };
  return { code: `const MRHOST_SOURCE_MAP = ${JSON.stringify(sourceMap)};\n${code}`, sourceMap };
}

/** @type {(job: string, output: string) => Promise<void>} */
async function build(job, output) {
  const { code, sourceMap } = await bundle(job);
  const jsPath = join(SDK, "bundle.js");
  await writeFile(jsPath, code);
  const witPath = join(SDK, "component");
  const options = { witPath, jsSource: code, jsPath, moduleRoot: SDK, sync: true };
  const { component } = await componentize(options).catch((error) => {
    // The job's modules threw as they loaded.
    const message = error.message.replace(/^.*Failed to finish JavaScript module evaluation: /, "");
    const headline = message.split(/\n +at /)[0];
    throw new Error([headline, ...userFrames(message, sourceMap)].join("\n"));
  });
  await writeFile(output, component);
}

const [job, output] = process.argv.slice(2);
try {
  await build(job, output);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
