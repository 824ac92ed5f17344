// A real deployment with six agents, and a day's work for them. `pawl` must be on PATH, and PAWL_HOME set.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const HOME = process.env.PAWL_HOME ?? assert.fail("PAWL_HOME is not set");
const FOLDER = dirname(HOME);

const LAW = `workspace_root = "${FOLDER}/work"

[agent]
billing = { capacity = 20_000, domains = ["payments", "customers", "mail"], unattended = 15_000 }
coder = { capacity = 2_000, actions = 5_000, domains = ["files"] }
nightly = { capacity = 600, domains = ["files"] }
research = { capacity = 1_000, domains = ["files", "mail"] }
support = { capacity = 1_500, domains = ["customers", "mail"] }
triage = { capacity = 500, domains = ["files"] }

[domain.files]
kind = "files"
write = true
cost = 5

[domain.customers]
kind = "files"
root = "${FOLDER}/customers"
cost = 10
closes = ["mail"]

[domain.mail]
kind = "frame"
max_magnitude = 20

[domain.payments]
kind = "frame"
approval_above = 400
capacity = 18_000
`;

/** @param {string[]} words */
export const pawl = (...words) => execFileSync("pawl", words, { encoding: "utf8", stdio: "pipe" });

/** @type {Set<import("node:child_process").ChildProcess>} */
const running = new Set();
process.on("exit", () => {
  for (const child of running) child.kill();
});

/**
 * Runs `pawl`, or another program, until it has printed a line that holds `words`.
 * @type {(command: string[], words: string, program?: string) => Promise<{ line: string, stop: () => Promise<unknown> }>}
 */
export function start(command, words, program = "pawl") {
  const child = spawn(program, command);
  const [ended, said] = [once(child, "close"), /** @type {string[]} */ ([])];
  const stop = () => {
    child.kill();
    return ended;
  };
  running.add(child);
  return new Promise((resolve, reject) => {
    void ended.then(() => reject(new Error(`${program} ${command.join(" ")} ended: ${said.join("\n")}`)));
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) =>
        line.includes(words) ? resolve({ line, stop }) : said.push(line),
      );
    }
  });
}

export const startPipeline = () => start(["up"], "pawl: ready");

/** @param {string[]} options */
export async function startDashboard(...options) {
  const { line, stop } = await start(["dashboard", "--json", ...options], '"url"');
  /** @type {{ url: string, address: string, token: string | null }} */
  const told = JSON.parse(line);
  return { ...told, stop };
}

export function seal() {
  for (const folder of [HOME, `${FOLDER}/work`, `${FOLDER}/customers`]) mkdirSync(folder, { recursive: true });
  writeFileSync(`${FOLDER}/customers/accounts.csv`, "id,plan\n1,basic\n");
  writeFileSync(`${HOME}/law.toml`, LAW);
  pawl("seal");
}

/** @type {(agent: string, body: object, turn?: string) => Promise<{ status: string, effect_id?: string }>} */
export async function act(agent, body, turn) {
  const token = readFileSync(`${HOME}/tokens/${agent}`, "utf8").trim();
  const headers = { Authorization: `Bearer ${token}`, ...(turn && { "Pawl-Turn": turn }) };
  const sent = request({ socketPath: `${HOME}/run/gate.sock`, method: "POST", path: "/action", headers, agent: false });
  const [reply] = await once(sent.end(JSON.stringify(body)), "response");
  return /** @type {any} */ (await json(reply));
}

/** @param {string} path */
export const write = (path) => ({ domain: "files", op: "write", args: { path, content: "…" } });
/** @type {(path: string, domain?: string) => object} */
export const read = (path, domain = "files") => ({ domain, op: "read", args: { path } });
/** @type {(domain: string, magnitude: number) => object} */
export const spend = (domain, magnitude) => ({ domain, magnitude });

const PATHS = ["src/parser.rs", "src/lexer.rs", "README.md", "tests/round_trip.rs", "Cargo.toml"];

/**
 * It leaves `nightly` spent, `coder` low, `research` paused, `triage` untouched, and mail closed to two agents.
 * @param {number} stepMs
 */
export async function work(stepMs) {
  for (let step = 0; step < 60; step++) {
    const [turn, path] = [`turn-${Math.floor(step / 2)}`, PATHS[step % PATHS.length] ?? ""];
    /** @type {[agent: string, times: number, body: object][]} */
    const deeds = [
      ["nightly", step < 36 ? 0 : 5, write(`reports/${step}.txt`)],
      ["research", step % 20 < 7 ? 3 : 0, write(`notes/${step}.md`)],
      ["support", step % 2, step < 20 ? spend("mail", 12) : read("accounts.csv", "customers")],
      ["billing", step % 15 < 9 ? 1 : 0, spend("payments", 120 + ((step * 97) % 260))],
      ["coder", step < 20 ? 9 : step < 40 ? 1 : 5, write(path)],
      ["coder", 1, read(path)],
      ["coder", step % 6 === 0 ? 1 : 0, read(".env")],
      ["coder", step % 15 === 0 ? 1 : 0, read("../support/drafts.txt")],
      ["support", step > 20 && step % 5 === 0 ? 1 : 0, spend("mail", 3)],
    ];
    for (const [agent, times, body] of deeds) {
      await Promise.all(Array.from({ length: times }, () => act(agent, body, `${agent}-${turn}`)));
    }
    await sleep(stepMs);
  }
  await act("billing", read("accounts.csv", "customers"));
  await act("nightly", write("reports/last.txt"));
  await act("triage", spend("payments", 1));
  pawl("pause", "research");
}
