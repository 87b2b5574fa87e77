// Types for the authors of Node ops. Copy this file into the app, beside tsconfig.json.
/// <reference types="node" />

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** `global` is one pool for the app, `installation` one for each member. */
export type Scope = "global" | "installation";

/** An exported function that the manifest declares. It may be async. */
export type Op<Input = any, Result = unknown> = (input: Input, ctx: Context) => Result | Promise<Result>;

export interface Caller {
  /** The member who calls. */
  readonly user_id: string;
  readonly installation_id: string;
  readonly run_id: string;
  readonly trigger: "sync" | "background";
  /** What started the run. */
  readonly cause: Cause;
}

export interface WebhookRequest {
  readonly method: string;
  /** By name, in lower case. Credentials and cookies are left out. */
  readonly headers: Record<string, string>;
  /** A name that is repeated has a list. */
  readonly query: Record<string, string | string[]>;
  /** The bytes that were signed. */
  readonly body: Buffer;
}

export type Cause =
  | { readonly kind: "call" | "manual" | "job" }
  | { readonly kind: "schedule"; readonly slot: string }
  | { readonly kind: "event"; readonly event: string }
  | { readonly kind: "webhook"; readonly delivery: string }
  | { readonly kind: "poll"; readonly item: string };

/** A number of ms, or a text such as "1h30m" in ms, s, m, h, d and w. */
export type Duration = number | string;

/** Host calls other than `stream` are synchronous. They throw {@link HostError} when they are refused. */
export interface Context extends Caller {
  /** The request of the webhook that started the run, or null. */
  readonly request: WebhookRequest | null;
  readonly records: Records;
  readonly capsule: Capsule;
  readonly collect: Collect;
  /** GETs a public web page. An upstream 4xx or 5xx is an answer, not an error. */
  fetch(url: string): Page;
  readonly egress: Egress;
  /** Says whether the caller can use a connection. If not, `url` is a link at which to connect it. */
  connect(name: string): { connected: true; url: null } | { connected: false; url: string };
  /** Makes a call that the embedding host added and `capabilities.server.calls` lists. */
  call<Answer = Json>(name: string, args?: unknown): Answer;
  /** Like `call`, but returns at once, and the answer may come in pieces. */
  stream<Piece = Json, Answer = Json>(name: string, args?: unknown): Stream<Piece, Answer>;
  readonly jobs: Jobs;
  /** Starts a run of each op that has this event as a trigger. */
  emit(event: string, payload?: unknown): { runs: string[] };

  /** In a durable op: runs fn at least once, and records its result once. Host calls belong inside. */
  step<Result>(name: string, fn: () => Result | Promise<Result>, options?: StepOptions<Result> | null): Promise<Result>;
  /** In a durable op: waits, holding no process. */
  sleep(duration: Duration): Promise<void>;
  /** In a durable op: gives the signal's payload, or null at the timeout. */
  waitForSignal<Payload = Json>(name: string, options?: { timeout?: Duration | null } | null): Promise<Payload | null>;
  /** Inside a step or an undo. The key is unique, and the same on every attempt. */
  readonly current_step: { key: string; attempt: number } | null;
}

/** A host call in flight. Iterate over its pieces with `for await`, which throws {@link HostError} if the call fails. */
export interface Stream<Piece = Json, Answer = Json> extends AsyncIterable<Piece> {
  /** The final answer. Waiting for it while nothing iterates drops the unread pieces. */
  readonly result: Promise<Answer>;
  /** Asks the host to stop the call, and ends any iteration. `result` rejects, unless the host finishes regardless. */
  cancel(): void;
}

export interface StepOptions<Result> {
  /** The default is 3 attempts, with exponential backoff from "1s" up to "1h". */
  retry?: { max_attempts?: number; backoff?: "exponential" | "fixed"; base?: Duration; max?: Duration } | null;
  timeout?: Duration | null;
  /** Runs if the step has finished and the run then fails, times out or is cancelled. */
  undo?: ((result: Result) => unknown) | null;
}

export type RunStatus =
  | "queued" | "running" | "waiting"
  | "completed" | "failed" | "timed_out" | "cancelled" | "interrupted" | "needs_review";

/** Background runs. Only the member `system` reaches another member's. */
export interface Jobs {
  start(
    op: string,
    input?: unknown,
    options?: { idempotency_key?: string | null; member?: string | null } | null,
  ): { id: string };
  get<Result = Json>(id: string): {
    status: RunStatus;
    result: Result | null;
    error: { code: string; message: string } | null;
  };
  signal(id: string, name: string, payload?: unknown): void;
}

export interface Records {
  get<Doc = Json>(scope: Scope, collection: string, id: string): Lookup<Doc>;
  put(scope: Scope, collection: string, id: string, data: unknown, options?: Condition | null): { version: number };
  delete(scope: Scope, collection: string, id: string, options?: Condition | null): { deleted: boolean };
  query<Doc = Json>(scope: Scope, collection: string, options?: Query | null): Documents<Doc>;
}

export type Lookup<Doc> = { found: true; doc: Doc; version: number } | { found: false; doc: null; version: 0 };

export interface Condition {
  /** Write only if the record has this version. 0 means that it must not exist. */
  version?: number | null;
}

export interface Query {
  /** Matches records that contain this object. */
  where?: Record<string, unknown> | null;
  /** `field` or `-field`. */
  sort?: string | null;
  /** The `next_cursor` of the page before. */
  after?: string | null;
  /** 1 to 100; 100 if absent. */
  limit?: number | null;
}

export interface Documents<Doc> {
  /** `doc` is the record's id. */
  documents: { doc: string; data: Doc; version: number }[];
  next_cursor: string | null;
}

/** The member's private files. */
export interface Capsule {
  read(path: string): Buffer;
  write(path: string, data: string | ArrayBuffer | ArrayBufferView): { path: string; size_bytes: number };
}

export interface Collect {
  submit(channel: string, payload: unknown): { id: string; delivered: boolean };
}

export interface Page {
  status: number;
  /** After redirects. */
  url: string;
  content_type: string;
  body: string;
  truncated: boolean;
}

/** Requests that the host makes from `capabilities.egress.templates`, with secrets that the op never sees. */
export interface Egress {
  /** An upstream 4xx or 5xx is an answer, not an error. */
  invoke(template: string, params?: Record<string, unknown> | null): EgressAnswer;
}

export interface EgressAnswer {
  status: number;
  /** By name, in lower case. */
  headers: Record<string, string>;
  content_type: string;
  /** Empty if the body is binary. */
  body: string;
  /** Null unless the body is binary. */
  body_b64: string | null;
  truncated: boolean;
}

export class HostError extends Error {
  constructor(message: string, code: string, status: number);
  /** Such as `version_conflict`. */
  readonly code: string;
  /** The HTTP status that goes with the code. */
  readonly status: number;
}

/** Thrown in a step, it stops the retries. */
export class TerminalError extends Error {}

/** Thrown in a step, it may name the delay before the next attempt. */
export class RetryableError extends Error {
  constructor(message?: string, options?: { delay?: Duration } | Duration);
  readonly delay?: Duration;
}
