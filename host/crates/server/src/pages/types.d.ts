// Types for the pages' JSDoc. The API's are those of ../http/openapi.json. This file is not served.

/** What the router gives a view. */
interface Route {
  session: Session;
  /** The path's second part, such as a job's id. Empty if there is none. */
  id: string;
  query: URLSearchParams;
  /** Aborted when the user leaves the view. */
  signal: AbortSignal;
}

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: any) => unknown)
>;
type Query = Record<string, string | number | null | undefined>;

interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  /** Classes: `number` aligns right, `grow` takes the spare width, and `wide` is hidden on a phone. */
  kind?: string;
}

interface Page<Item> {
  items: Item[];
  next: string | null;
}

interface Session {
  tenant: string | null;
  operator: boolean;
  csrf: string | null;
  link_key: string | null;
  limits: Record<string, string>;
  python_packages: string[][] | null;
  max_upload_bytes: number;
}

interface Job {
  id: string;
  tenant: string;
  name: string;
  state: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  submitted: string;
  started: string | null;
  ended: string | null;
  attempts: number;
  output: string;
  printed: boolean;
  removed: boolean;
  stored_bytes: number;
  cpu_seconds: number;
  error: string | null;
  waiting: Waiting | null;
}

interface Waiting {
  place: number;
  cause: string;
  message: string;
}

interface JobDetail extends Job {
  flags: Record<string, string[]>;
  failure: Failure | null;
  counters: Counters;
  seconds: number | null;
}

interface Failure {
  kind: string;
  message: string;
  details: { label: string; text: string }[];
  help: string | null;
}

type Counters = Record<string, Record<string, number | bigint>>;

interface Task {
  step: string;
  round?: number;
  reuse?: string;
  phase: "map" | "reduce";
  index: number;
  status: "succeeded" | "failed" | "stopped";
  attempts: number;
  thread: number;
  start: number;
  seconds: number;
  input_records: number;
  output_records: number;
  input: string | null;
  message: string | null;
}

interface PlannedStep {
  name: string;
  rounds: number | null;
  repeat_while: string | null;
}

interface StepRun {
  name: string;
  round: number | null;
  start: number;
  seconds: number | null;
  counters: Counters;
}

type JobEvent =
  | ({ type: "waiting" } & Waiting)
  | { type: "plan"; steps: PlannedStep[] }
  | ({ type: "step" } & StepRun)
  | { type: "start"; attempt: number }
  | { type: "phase"; name: string; total: number }
  | { type: "progress"; done: number }
  | { type: "status" | "warning" | "hint"; message: string }
  | { type: "tasks"; tasks: Task[]; counters: Counters }
  | { type: "log"; line: string }
  | { type: "end"; job: JobDetail };

interface StoredFile {
  name: string;
  bytes: number | null;
}

interface ResultPage extends Page<StoredFile> {
  total_files: number;
  total_bytes: number;
}

interface Preview {
  format: string | null;
  flags: Record<string, string>;
  columns: string[];
  more_columns: number;
  rows: (string | null)[][];
  more: boolean;
}

interface Submission {
  name: string | null;
  flags: Record<string, string | number | boolean | string[]>;
  job_file: object | null;
  files: { path: string; sha256: string | null }[];
}

interface Dataset {
  name: string;
  writable: boolean;
}

interface Flag {
  name: string;
  section: string;
  value: string;
  help: string;
  repeats: boolean;
}

interface Usage {
  tenant: string;
  jobs: number;
  failed: number;
  cpu_seconds: number;
  bytes_read: number;
  bytes_written: number;
  stored_bytes: number;
  result_bytes: number;
  upload_bytes: number;
  idle_upload_bytes: number;
  incremental_bytes: number;
  max_stored_bytes: number;
}

interface Queue {
  cores: number;
  used_cores: number;
  memory_bytes: number;
  used_memory_bytes: number;
  draining: boolean;
  waiting: Job[];
  tenants: {
    name: string;
    running: number;
    queued: number;
    max_running: number;
    max_queued: number;
  }[];
}

interface AuditEntry {
  id: number;
  time: string;
  tenant: string | null;
  actor: string;
  token: string | null;
  action: string;
  subject: string;
}

/** What the form has for each flag. A `File` is still to be uploaded. */
type FormFlags = Record<string, (string | File)[]>;

/** What the form holds, which outlasts its view. */
interface Draft {
  name: string;
  flags: FormFlags;
  /** The job that is being edited, whose uploads and job file the new one keeps. */
  earlier?: Submission;
  /** The flags that "Use as input" has set. */
  suggested?: Record<string, string>;
  /** The id of the job that was made of these values, if none has changed since. */
  sentAs?: string;
}

/** Tells how a submission is going. `done` is the share of its files that has been sent. */
type OnStatus = (text: string, done?: number) => void;

interface JSON {
  parse(
    text: string,
    reviver: (key: string, value: any, context?: { source?: string }) => any,
  ): any;
}
