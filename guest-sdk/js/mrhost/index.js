export { decimal } from "./decimal.js";
export { float, list } from "./fields.js";
export { Job } from "./job.js";
export { date, timestamp } from "./times.js";
