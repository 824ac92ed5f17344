// What the server sends, and what a view is. Only the type checker reads this file.

import type { Child } from "./dom.js";
import type { Icon } from "./icons.js";

export type Tone = "good" | "warn" | "bad" | "plain";

export interface Drawn {
  /** Above the search. */
  lead?: Child[];
  /** Beside it. */
  filters?: Child[];
  body: Child[];
}

export interface View {
  path: string;
  title: string;
  subtitle: string;
  icon: Icon;
  /** The label of its search, if it has one. */
  search?: string;
  /** For its tab. */
  count?: (summary: Summary) => [Tone, number];
  draw: (params: URLSearchParams, summary: Summary, signal: AbortSignal) => Promise<Drawn>;
}

export type Drawer = (
  id: string,
  signal: AbortSignal,
  params: URLSearchParams,
) => Promise<{ title: Child[]; body: Child[] }>;

/** By the name after `/api/`. */
export interface Replies {
  summary: Summary;
  agents: Page<Agent>;
  agent: { agent: Agent; grants: Grant[] };
  frames: { rows: Row[]; limit: number; older: string | null };
  frame: { frame: Row; steps: Steps };
  turn: Steps;
  refusals: {
    rows: Refusal[];
    older: number | null;
    matching: number;
    reasons: { reason: string; count: number }[];
    lost: number;
  };
  closings: Page<{ agent: string; domain: string; closed_by: string; law_serial: number }>;
  approvals: Page<Question>;
}

export interface Page<T> {
  rows: T[];
  offset: number;
  limit: number;
  total: number;
}

export interface Summary {
  version: number;
  home: string;
  running: boolean;
  law_serial: number | null;
  notes: string[];
  troubles: string[];
  totals: { agents: number; capacity: number; units_left: number; actions: number; closings: number } | null;
  waiting: number;
  refusals: number;
  index: { state: "building"; done: number; total: number } | { state: "ready" | "waiting" | "failed" };
  verification: Verification;
}

export interface Verification {
  state: "checking" | "passed" | "failed";
  /** Whether the files are still those that were checked. */
  current: boolean;
  checked: string | null;
  read_in_full: string | null;
  done?: number;
  total?: number;
  report?: Report;
  error?: string;
  record?: number;
  file?: string;
  offset?: number;
}

/** As `pawl verify --json` prints it. */
export interface Report {
  deployment: string;
  records: number;
  first_segment: number;
  segments: number;
  laws: number;
  signatures: number;
  frames: number;
  units: number;
  forfeits: number;
  forfeited_units: number;
  rulings: number;
  set_asides: number;
  mismatches: number;
  ledgers_rebuilt: number;
  gap: { verified_to_engagement: number } | null;
  frames_without_outcome: number;
  unsigned_records: number;
  clean: boolean;
  running: boolean;
  ledger_agrees: boolean;
  end_vouched: boolean;
}

export interface Point {
  time: string;
  units_left: number;
}

export interface Agent {
  agent: string;
  in_law: boolean;
  term: number;
  capacity: number;
  units_left: number;
  actions: number | null;
  actions_left: number | null;
  sealed: boolean;
  revoked: boolean;
  unattended: number | null;
  unattended_units: number;
  forfeited_units: number;
  states: ("unattended" | "paused" | "low" | "spent" | "revoked" | "removed")[];
  burn_down: Point[];
}

export interface Grant {
  domain: string;
  units_spent: number;
  capacity: number | null;
  units_left: number | null;
  closed_by: string | null;
}

/** A row of the index's `tool_call_ledger`. */
export interface Row {
  ledger_id: string;
  turn_id: string | null;
  action_id: string | null;
  capability_id: string | null;
  surface: string;
  kind: string;
  time: string;
  agent: string | null;
  term: number | null;
  domain: string | null;
  domain_id: string | null;
  magnitude: number | null;
  spent: number | null;
  outcome: string | null;
  ended: string | null;
  result_bytes: number | null;
  result_digest: string | null;
  operator: string | null;
  law_serial: number | null;
  record: number | null;
  digest: string | null;
  summary: string | null;
  detail: string | null;
  verified: boolean;
}

export interface Steps {
  rows: Row[];
  is_whole: boolean;
}

export interface Refusal {
  sequence: number;
  time: string;
  agent: string | null;
  domain: string | null;
  reason: string;
  explanation: string;
  request: string;
  turn: string | null;
  law: { line: number; text: string } | null;
}

export interface Question {
  question: string;
  time: string;
  agent: string;
  domain: string;
  cost: number;
  summary: string;
  turn: string | null;
  expires: string;
}
