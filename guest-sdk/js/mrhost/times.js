// Dates and times. Each is a Date, so that arithmetic and the getUTC methods work on all.

const DAY_MS = 86_400_000;
const FIRST_MS = -719_162 * DAY_MS;
const END_MS = 2_932_897 * DAY_MS;
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?)?$/;

/**
 * The microseconds past a Date's last millisecond, which it cannot hold itself.
 * @type {WeakMap<Date, number>}
 */
const EXTRA_MICROS = new WeakMap();

/** A day, at midnight in UTC. */
export class PlainDate extends Date {
  toString() {
    return this.toISOString().slice(0, 10);
  }

  toJSON() {
    return this.toString();
  }
}

/** A time in no zone, held as that time in UTC. */
export class Timestamp extends Date {
  toString() {
    const extra = EXTRA_MICROS.get(this);
    const text = this.toISOString().slice(0, -1);
    return extra ? text + String(extra).padStart(3, "0") : text.replace(".000", "");
  }

  toJSON() {
    return this.toString();
  }
}

/** @param {unknown} value */
export function date(value) {
  const isDay = typeof value !== "string" || value.length === 10;
  const micros = isDay ? parse(value) : null;
  if (micros === null) throw invalid("date", "2024-03-01", value);
  return fromDays(daysOf(fromMicros(Date, micros)));
}

/** @param {unknown} value */
export function timestamp(value) {
  const micros = parse(value);
  if (micros === null) throw invalid("timestamp", "2024-03-01T12:00:00", value);
  return fromMicros(Timestamp, micros);
}

/** @type {(name: string, example: string, value: unknown) => Error} */
function invalid(name, example, value) {
  const given = typeof value === "string" ? JSON.stringify(value.slice(0, 40)) : String(value);
  return new RangeError(`${name} takes a Date or text such as "${example}", not ${given}`);
}

/**
 * Stricter than Date.parse, which rolls 30 February over and may apply the local zone.
 * @param {unknown} value
 */
function parse(value) {
  if (value instanceof Date) return isInRange(value) ? microsOf(value) : null;
  const parts = typeof value === "string" ? ISO.exec(value) : null;
  if (!parts) return null;
  const [, day, time = "00:00", seconds = ":00", fraction = ""] = parts;
  const text = `${day}T${time}${seconds}.000Z`;
  const whole = new Date(text);
  if (!isInRange(whole) || whole.toISOString() !== text) return null;
  return microsOf(whole) + BigInt(fraction.slice(0, 6).padEnd(6, "0"));
}

/**
 * Whether it is valid, and in the years 1 to 9999.
 * @param {Date} time
 */
export const isInRange = (time) => time.getTime() >= FIRST_MS && time.getTime() < END_MS;

/** @param {Date} time */
export const daysOf = (time) => Math.floor(time.getTime() / DAY_MS);

/** @param {number} days */
export const fromDays = (days) => new PlainDate(days * DAY_MS);

/** @param {Date} time */
export const microsOf = (time) =>
  BigInt(time.getTime()) * 1000n + BigInt(EXTRA_MICROS.get(time) ?? 0);

/** @type {<T extends Date>(type: new (ms: number) => T, micros: bigint) => T} */
export function fromMicros(type, micros) {
  const extra = ((micros % 1000n) + 1000n) % 1000n;
  const time = new type(Number((micros - extra) / 1000n));
  if (extra) EXTRA_MICROS.set(time, Number(extra));
  return time;
}
