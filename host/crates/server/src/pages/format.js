// Numbers and times as people read them.

import { h } from "./dom.js";

const integers = new Intl.NumberFormat();
const clock = /** @type {const} */ ({
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const thisYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...clock });
const anyYear = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  ...clock,
});

/** @param {number | bigint} number */
export function count(number) {
  return integers.format(number);
}

/**
 * @param {number} number
 * @param {string} noun Its plural must end in a plain s.
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = bytes < 1024 ? 0 : Math.floor(Math.log2(bytes) / 10);
  const scaled = bytes / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.round(seconds);
  if (seconds <= 0) return "0 s";
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${count(Math.floor(whole / 3600))} h ${Math.floor((whole % 3600) / 60)} min`;
}

/**
 * How long a job ran, or has run so far.
 * @param {Job} job
 */
export function runTime(job) {
  if (!job.started || job.state === "queued") return "–";
  const seconds =
    ((job.ended ? Date.parse(job.ended) : Date.now()) - Date.parse(job.started)) / 1000;
  return job.ended || seconds >= 10 ? duration(seconds) : `${Math.max(Math.floor(seconds), 0)} s`;
}

/**
 * A time in the user's zone.
 * @param {string} text
 */
export function time(text) {
  const date = new Date(text);
  const format = date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear;
  return h("time", { datetime: text, title: text }, format.format(date));
}

/**
 * @param {string} text
 * @param {number} length
 */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/**
 * One of the server's messages, which start in lower case, as a sentence.
 * @param {string} text
 */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/**
 * The API's form of the time that many hours ago.
 * @param {number} hours
 */
export function hoursAgo(hours) {
  return new Date(Date.now() - hours * 3_600_000).toISOString();
}
