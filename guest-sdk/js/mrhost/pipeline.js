// The host's rules for steps, loops and step side files, for the test kit.

import { mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";

import { jsonLine, textLine } from "./print.js";
import { entry, newOutput } from "./recorder.js";
import { toBytes } from "./shuffle.js";

/** @import { Pair } from "./shuffle.js" */
/** @import { Output } from "./testing.js" */

/** @typedef {{ name?: string, pairs: Pair[] | null }} Input Null stands for the job's own. */
/** @typedef {{ step: string, output?: string, suffix?: string }} Address */

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {[string, string][]} settings
 * @property {(inputs: Input[], round: number) => Output} run
 */

const ADDRESS = /^step:\/\/([^/.]+)(?:\/([^/.]+))?(\.jsonl)?$/;
const JOB_INPUT = "input";
const MAX_ROUNDS = 100;

/** @param {Step[]} steps */
export function runSteps(steps) {
  const pipeline = new Pipeline();
  steps.forEach((step, index) => {
    const uses = steps.slice(0, index + 1).filter(({ name }) => name === step.name).length;
    pipeline.add({ ...step, name: uses === 1 ? step.name : `${step.name}-${uses}` });
  });
  return pipeline.finish();
}

class Pipeline {
  #total = newOutput();
  /** @type {Map<string, Output>} */
  #outputs = new Map();
  /** @type {Address[]} All that some step reads. */
  #read = [];

  /** @param {Step} step */
  add(step) {
    const before = [...this.#outputs.keys()].at(-1) ?? JOB_INPUT;
    const [given, files] = ["input", "file"].map((flag) => this.#addresses(step, flag));
    let inputs = given.length > 0 ? given : [{ step: before }];
    const all = [...inputs, ...files];
    const own = all.filter((it) => it.step === step.name);
    const isSeeded = all.every((it) => it.step !== before);
    let last = (isSeeded && this.#outputs.get(before)) || newOutput();
    this.#read.push(...all, ...(isSeeded ? own.map((it) => ({ ...it, step: before })) : []));
    /** @param {Address} address */
    const pairsAt = ({ step, output }) => {
      const { pairs, named } = this.#outputs.get(step) ?? last;
      return output ? entry({ ...named }, output, []) : pairs;
    };
    /** @type {Output["named"]} */
    const named = {};
    for (let round = 1; round === 1 || goesOn(step, round - 1, last); round++) {
      if (round === 2 && own.length === 0) inputs = [{ step: step.name }];
      const sources = inputs.map((address, at) => ({
        name: given[at]?.step,
        pairs: address.step === JOB_INPUT ? null : pairsAt(address),
      }));
      const contents = new Map(files.map((address) => sideFile(address, pairsAt(address))));
      last = withSideFiles(contents, () => step.run(sources, round));
      this.#count(last);
      for (const { output = "" } of own) delete named[output];
      for (const [output, pairs] of Object.entries(last.named)) {
        named[output] = entry(named, output, []).concat(pairs);
      }
    }
    this.#outputs.set(step.name, { ...last, named });
  }

  /** @type {(step: Step, flag: string) => Address[]} */
  #addresses({ name, settings }, flag) {
    const isLoop = settings.some(([it]) => it === "rounds" || it === "repeat-while");
    return settings.flatMap(([it, text]) => {
      if (it !== flag) return [];
      const [, step, output, suffix] = ADDRESS.exec(text) ?? [];
      const isKnown = this.#outputs.has(step) || (isLoop && step === name);
      const isInput = text === `step://${JOB_INPUT}`;
      if (flag === "file" ? isKnown : isInput || (isKnown && !suffix))
        return { step, output, suffix };
      throw new RangeError(`the ${flag} of ${name}, ${text}, is not an earlier step`);
    });
  }

  /** @param {Output} output */
  #count({ counters, status }) {
    this.#total.status = status ?? this.#total.status;
    for (const [group, amounts] of Object.entries(counters)) {
      const totals = entry(this.#total.counters, group, {});
      for (const [name, amount] of Object.entries(amounts)) {
        totals[name] = entry(totals, name, 0) + amount;
      }
    }
  }

  finish() {
    const last = [...this.#outputs.keys()].at(-1);
    for (const [step, { pairs, named }] of this.#outputs) {
      const read = this.#read.filter((it) => it.step === step);
      if (step !== last && read.length === 0) throw new RangeError(`no later step reads ${step}`);
      for (const [name, written] of Object.entries(named)) {
        if (read.some((it) => it.output === name)) continue;
        entry(this.#total.named, step === last ? name : `${step}-${name}`, written);
      }
      this.#total.pairs = pairs;
    }
    return this.#total;
  }
}

/** @type {(step: Step, round: number, output: Output) => boolean} */
function goesOn({ name, settings }, round, { counters }) {
  const { rounds, "repeat-while": counter, "max-rounds": most } = Object.fromEntries(settings);
  if (counter === undefined) return round < Number(rounds ?? 1);
  if (rounds !== undefined) throw new RangeError(`${name} has both rounds and repeat-while`);
  const [group, ...rest] = counter.split(":");
  if (!(counters[group]?.[rest.join(":")] > 0)) return false;
  if (round < Number(most ?? MAX_ROUNDS)) return true;
  throw new Error(`${name} has not settled in max-rounds, ${round}`);
}

/** @type {(address: Address, pairs: Pair[]) => [name: string, content: string]} */
function sideFile({ step, output, suffix = "" }, pairs) {
  return [(output ?? step) + suffix, pairs.map(suffix ? jsonLine : textLine).join("")];
}

/**
 * Runs `work` in a folder that has these files, and links to all else in the current folder.
 * @type {(files: Map<string, string>, work: () => Output) => Output}
 */
function withSideFiles(files, work) {
  if (files.size === 0) return work();
  const here = process.cwd();
  const folder = mkdtempSync(join(tmpdir(), "mrhost-test-"));
  try {
    for (const [name, content] of files) writeFileSync(join(folder, name), toBytes(content));
    for (const name of readdirSync(here)) {
      if (!files.has(name)) symlinkSync(join(here, name), join(folder, name));
    }
    process.chdir(folder);
    return work();
  } finally {
    process.chdir(here);
    rmSync(folder, { recursive: true });
  }
}
