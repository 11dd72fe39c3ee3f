// Builds a test's classes into a module, and runs the whole job in the mrhost binary.

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { Session } from "node:inspector";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

import { rolesOf } from "./driver.js";
import { checkSteps } from "./module.js";
import { Recorder, feedRecords } from "./recorder.js";
import { encode as encodeText } from "./text.js";
import { decode, encode } from "./typed-file.js";

/** @import { Batch } from "./column.js" */
/** @import { JobOptions, Output } from "./testing.js" */

const quote = JSON.stringify;

/** @type {string | undefined} */
let scratch;
/** @type {Map<string, string>} This has each module that was built, by its source. */
const modules = new Map();

/** @type {(job: any, records: any, options?: JobOptions) => Output} */
export function runJob(job, records, { config = {}, flags = {}, inputPath, inputName } = {}) {
  const module = build(job);
  const folder = newFolder();
  const isJoin = !(Symbol.iterator in records);
  const hasReader = rolesOf([job].flat()[0]).includes("reader");
  const sides = isJoin ? Object.entries(records) : [[inputName, records]];
  const inputs = sides.map(([name, given]) => {
    // The job sees this path, as long as it is one below the current folder.
    const path = relative("/", resolve("/", isJoin ? name : (inputPath ?? "input")));
    const [content, format] = fileOf(given, hasReader);
    fs.mkdirSync(dirname(join(folder, "job", path)), { recursive: true });
    fs.writeFileSync(join(folder, "job", path), content);
    return `[[input]]\n${toml({ name, path, "input-format": format })}`;
  });
  const mapper = Array.isArray(job) || !rolesOf(job).includes("mapper") ? module : `${module}:Only`;
  const head = toml({ mapper, file: sideFiles(module, config) });
  fs.writeFileSync(join(folder, "job/.job.toml"), [head, ...inputs].join(""));

  const words = ["run", "--job=.job.toml", "--output=../output", "--output-format=typed"];
  for (const [name, value] of Object.entries(config)) words.push(`--define=${name}=${value}`);
  for (const [flag, values] of Object.entries(flags)) {
    for (const value of [values].flat().map(String)) {
      words.push(`--${flag}=${flag === "file" && !value.includes("://") ? resolve(value) : value}`);
    }
  }
  const reportPath = join(folder, "report.json");
  words.push("--quiet", `--report=${reportPath}`);
  const { status, stderr } = mrhost(words, join(folder, "job"));
  const report = fs.existsSync(reportPath) && JSON.parse(fs.readFileSync(reportPath, "utf8"));
  if (status !== 0) throw errorOf(report?.failure ?? { text: stderr }, dirname(module));
  process.stderr.write(stderr);
  return outputOf(join(folder, "output"), report);
}

/** @type {(failure: any, project: string) => Error} */
function errorOf({ text, kind, path, offset, row, record, key }, project) {
  // A stack names the job's files from the temporary project that imports them.
  const message = text.replaceAll(`(${relative(project, ".")}/`, "(");
  return Object.assign(new Error(message), { kind, path, offset, row, record, key });
}

/**
 * Returns the content of an input's file, and its format unless the job is to choose that.
 * @type {(records: Iterable<any>, hasReader: boolean) => [Uint8Array, string?]}
 */
function fileOf(records, hasReader) {
  if (records instanceof Uint8Array) return [records];
  const all = [...records];
  const isLine = (/** @type {any} */ line) =>
    typeof line === "string" && !/[\n\r\0\ufeff]/.test(line);
  if (!hasReader && all.every(isLine)) return [encodeText(all.map((line) => `${line}\n`).join(""))];
  /** @type {Batch[]} */
  const batches = [];
  feedRecords((batch) => batches.push(batch), all);
  return [encode(batches), "typed"];
}

/**
 * Returns the files of the current folder whose names the module or the configuration spells.
 * @type {(module: string, config: Record<string, string>) => string[]}
 */
function sideFiles(module, config) {
  const code = fs.readFileSync(module);
  const isNamed = (/** @type {string} */ name) =>
    code.includes(JSON.stringify(name)) || Object.values(config).includes(name);
  const paths = fs.readdirSync(".").filter(isNamed).map((name) => resolve(name));
  return paths.filter((path) => fs.statSync(path).isFile());
}

/** @type {(folder: string, report: any) => Output} */
function outputOf(folder, { counters, tasks }) {
  const host = new Recorder();
  for (const file of fs.readdirSync(folder).sort()) {
    const [, name] = /^(.+)-[mr]-\d+$/.exec(file) ?? [];
    for (const batch of name ? decode(fs.readFileSync(join(folder, file))) : []) {
      if (name === "part") host.write(batch);
      else host.writeNamed(name, batch);
    }
  }
  delete counters.mrhost;
  const status = tasks.findLast((/** @type {any} */ task) => task.message)?.message ?? null;
  return { ...host.output, counters, status };
}

/**
 * Builds a module that exports the class, or lists the steps.
 * @type {(job: any) => string}
 */
function build(job) {
  const classes = [job].flat();
  if (classes.length === 0) throw new RangeError("the list of steps is empty");
  if (Array.isArray(job)) checkSteps(job);
  const imports = classes.map(homeOf).map((file, at) => `import * as m${at} from ${quote(file)};`);
  const found = classes.map((each, at) => `find(m${at}, ${quote(each.name)})`);
  // Only as a step does a class with no `map` get the identity mapper.
  const isSteps = Array.isArray(job) || !rolesOf(job).includes("mapper");
  const source = `${imports.join("\n")}
    function find(module, name) {
      const found = Object.values(module).flat().find((item) => item?.name === name);
      if (!found) throw new Error(\`runJob needs \${name} to be exported or to be a step\`);
      return found;
    }
    export const ${isSteps ? `steps = [${found}]` : `Only = ${found}`};`;
  let module = modules.get(source);
  if (!module) {
    const project = newFolder();
    fs.writeFileSync(join(project, "job.js"), source);
    module = join(project, "job.wasm");
    const { status, stderr } = mrhost(["build", project, "--lang=js", "-o", module], ".");
    if (status !== 0) throw new Error(stderr);
    modules.set(source, module);
  }
  return module;
}

/**
 * Returns the file that defines a class, which only Node's inspector knows.
 * @type {(job: any) => string}
 */
function homeOf(job) {
  const session = new Session();
  /** @type {(method: string, parameters?: object) => any} */
  function ask(method, parameters = {}) {
    let answer;
    // A session with its own thread answers at once.
    session.post(method, parameters, (_, result) => (answer = result));
    return answer;
  }
  const urls = new Map();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => urls.set(params.scriptId, params.url));
  Reflect.set(globalThis, Symbol.for("mrhost"), job);
  ask("Debugger.enable");
  const expression = 'globalThis[Symbol.for("mrhost")]';
  const { objectId } = ask("Runtime.evaluate", { expression }).result;
  /** @type {any[]} */
  const facts = ask("Runtime.getProperties", { objectId, ownProperties: true }).internalProperties;
  const place = facts.find(({ name }) => name === "[[FunctionLocation]]");
  const url = urls.get(place?.value.value.scriptId);
  Reflect.deleteProperty(globalThis, Symbol.for("mrhost"));
  session.disconnect();
  const file = url?.startsWith("file:") ? fileURLToPath(url) : undefined;
  if (file === undefined || file === process.argv[1]) {
    throw new TypeError(`runJob must build ${job.name}: export it from a file that is no test`);
  }
  return file;
}

/** @type {(words: string[], cwd: string) => { status: number | null, stderr: string }} */
function mrhost(words, cwd) {
  const binary = process.env.MRHOST_BINARY ?? "mrhost";
  const ran = spawnSync(binary, words, { cwd, encoding: "utf8", maxBuffer: Infinity });
  if (!ran.error) return ran;
  const message = "cannot start mrhost: put it on the PATH, or set MRHOST_BINARY";
  throw new Error(message, { cause: ran.error });
}

/** A string or an array in JSON is one in TOML too. */
function toml(/** @type {Record<string, unknown>} */ table) {
  const given = Object.entries(table).filter(([, value]) => value !== undefined);
  return given.map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`).join("");
}

function newFolder() {
  if (!scratch) {
    const folder = (scratch = fs.mkdtempSync(join(tmpdir(), "mrhost-test-")));
    process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
  }
  return fs.mkdtempSync(join(scratch, "job-"));
}
