// Jobs that name their inputs: a mapper for each, and a reducer that joins them.

import { Values } from "./values.js";

/**
 * @param {any} jobClass
 * @returns {string[]}
 */
export const inputsOf = (jobClass) => (Array.isArray(jobClass.inputs) ? jobClass.inputs : []);

/**
 * Returns the name of the method that maps an input, such as `mapLineItems` for `line_items`.
 * @param {any} jobClass
 * @param {string | null} input
 */
export function mapperFor(jobClass, input) {
  if (!input || !inputsOf(jobClass).includes(input)) return "map";
  const words = input.split(/[-_]/).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  const own = `map${words.join("")}`;
  return own in jobClass.prototype ? own : "map";
}

/**
 * Throws unless the job's methods fit its inputs.
 * @param {any} jobClass
 */
export function checkInputs(jobClass) {
  const { name, prototype } = jobClass;
  const inputs = inputsOf(jobClass);
  if (inputs.some((input) => typeof input !== "string" || /^(setup|cleanup)$/i.test(input))) {
    throw new TypeError(`${name}.inputs needs names as strings, other than setup and cleanup`);
  }
  // A rest parameter is not counted, so a length of 1 may be right.
  const length = prototype.reduce?.length ?? 0;
  if (inputs.length > 0 && length > 1 && length !== inputs.length + 1) {
    throw new TypeError(`${name} joins its inputs, so it needs reduce(key, ${inputs.join(", ")})`);
  }
}

/** The values of one key in a join's last input. */
export class LastSide extends Values {
  #isTaken = false;
  isEmpty;

  /** @param {ConstructorParameters<typeof Values>} parts */
  constructor(...parts) {
    super(...parts);
    this.isEmpty = parts[2] === parts[3];
  }

  [Symbol.iterator]() {
    // A second loop would silently get nothing, as the inner loop of a join would.
    if (this.#isTaken) {
      throw new Error(
        "a join's last input streams, so only one loop can read it: " +
          "make that the outermost loop, or keep [...values]",
      );
    }
    this.#isTaken = !this.isEmpty;
    return this;
  }
}
