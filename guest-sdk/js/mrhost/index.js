export { Job } from "./job.js";
export { float } from "./fields.js";
