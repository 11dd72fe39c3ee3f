// Exact decimal numbers. index.d.ts documents them.

export const PRECISION = 38;
const LIMIT = 10n ** BigInt(PRECISION);
const DECIMAL = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?$/;

export class Decimal {
  /**
   * @param {bigint} units
   * @param {number} scale
   */
  constructor(units, scale) {
    this.units = units;
    this.scale = scale;
    if (units >= LIMIT || units <= -LIMIT || scale > PRECISION) {
      throw new RangeError(`the decimal ${this} has over ${PRECISION} digits`);
    }
  }

  /** @param {unknown} other */
  plus(other) {
    const addend = decimal(other);
    const scale = Math.max(this.scale, addend.scale);
    return new Decimal(unitsAt(this, scale) + unitsAt(addend, scale), scale);
  }

  /** @param {unknown} other */
  minus(other) {
    return this.plus(decimal(other).times(-1));
  }

  /** @param {unknown} other */
  times(other) {
    const { units, scale } = decimal(other);
    return new Decimal(this.units * units, this.scale + scale);
  }

  toString() {
    const digits = String(this.units < 0n ? -this.units : this.units).padStart(this.scale + 1, "0");
    const point = digits.length - this.scale;
    const fraction = this.scale > 0 ? `.${digits.slice(point)}` : "";
    return `${this.units < 0n ? "-" : ""}${digits.slice(0, point)}${fraction}`;
  }

  toJSON() {
    return this.toString();
  }

  valueOf() {
    return Number(this.toString());
  }
}

/**
 * @param {unknown} value
 * @returns {Decimal}
 */
export function decimal(value) {
  if (value instanceof Decimal) return value;
  const isPlain = ["string", "number", "bigint"].includes(typeof value);
  const parts = isPlain ? DECIMAL.exec(String(value)) : null;
  if (!parts) {
    const given = JSON.stringify(String(value).slice(0, 50));
    throw new RangeError(`decimal takes a number or text such as "12.50", not ${given}`);
  }
  const [, sign, whole, fraction = ""] = parts;
  return new Decimal(BigInt(sign + whole + fraction), fraction.length);
}

/**
 * `scale` is at least the decimal's own.
 * @type {(number: Decimal, scale: number) => bigint}
 */
export function unitsAt(number, scale) {
  if (scale === number.scale) return number.units;
  return new Decimal(number.units * 10n ** BigInt(scale - number.scale), scale).units;
}
