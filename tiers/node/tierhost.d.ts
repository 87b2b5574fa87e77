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
  readonly cause: { readonly kind: string };
}

/** Host calls are synchronous, and throw {@link HostError} when they are refused. */
export interface Context extends Caller {
  readonly records: Records;
  readonly capsule: Capsule;
  readonly collect: Collect;
  /** GETs a public web page. An upstream 4xx or 5xx is an answer, not an error. */
  fetch(url: string): Page;
  /** Makes a call that the embedding host added and `capabilities.server.calls` lists. */
  call<Answer = Json>(name: string, args?: unknown): Answer;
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

export class HostError extends Error {
  constructor(message: string, code: string, status: number);
  /** Such as `version_conflict`. */
  readonly code: string;
  /** The HTTP status that goes with the code. */
  readonly status: number;
}
