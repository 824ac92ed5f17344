// One frame or one turn, from request to outcome, in the drawer.

/** @import { Child } from "../dom.js" */
/** @import { Drawer, Row, Steps, Tone } from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, exact, time, worded } from "../format.js";
import { badge, command, facts, section } from "../parts.js";
import { here } from "../route.js";
import { quoted, visible } from "../text.js";
import { outcomeOf } from "./frames.js";

/** @type {(row: Row) => [Tone, string]} */
function headline({ kind, outcome, operator }) {
  const how = worded(outcome ?? "").toLowerCase();
  /** @type {Record<string, [Tone, string]>} */
  const headlines = {
    frame: ["good", "Authorized"],
    refusal: ["bad", `Refused: ${how}`],
    question: ["warn", "Held for approval"],
    ruling: outcome === "approve" ? ["good", `Approved by ${operator}`] : ["bad", `Denied by ${operator}`],
    lapse: ["plain", `Not answered: ${how}`],
    ingested: ["plain", "Told by another tool"],
  };
  return headlines[kind] ?? ["bad", worded(kind)];
}

/** @type {(row: Row, isChosen: boolean) => HTMLElement} */
function step(row, isChosen) {
  const [[tone, words], isFrame] = [headline(row), row.kind === "frame"];
  const title = isFrame && !isChosen ? h("a", { href: here({ frame: row.action_id ?? "" }) }, words) : words;
  const party =
    row.kind === "ingested"
      ? `${row.surface}: ${row.capability_id}`
      : [row.agent, row.domain].filter(Boolean).join(" in ");
  const heading = [
    h("span", { class: "strong" }, title),
    h("span", { class: "soft" }, visible(party), isFrame && `, ${counted(row.magnitude ?? 0, "unit")}`),
    isFrame && row.outcome !== "done" && outcomeOf(row),
    row.kind === "ingested" && badge("warn", "Unverified"),
  ];
  const content = [
    h("div", { class: "spread" }, h("div", { class: "badges" }, heading), h("small", {}, time(row.time))),
    row.summary && h("p", {}, quoted(row.summary)),
    row.detail && h("p", { class: "soft" }, visible(row.detail)),
  ];
  return h(
    "li",
    { class: `step ${tone}`, "data-key": `${row.surface} ${row.ledger_id}`, "aria-current": isChosen && "true" },
    h("div", {}, content),
  );
}

/** @type {(steps: Steps, chosen?: Row) => Child[]} */
const timeline = ({ rows, is_whole }, chosen) => [
  h(
    "ol",
    { class: "steps" },
    rows.map((row) => step(row, row.ledger_id === chosen?.ledger_id)),
  ),
  !is_whole && h("p", { class: "soft" }, "The turn has more steps, which ", h("code", {}, "pawl trace"), " shows."),
];

/** @param {string | null} digest */
const hex = (digest) => digest && h("code", {}, digest);

/** @type {Drawer} */
export async function frame(id, signal) {
  const { frame, steps } = await get("frame", { id }, signal);
  const { agent, domain, summary, turn_id, ended, result_bytes } = frame;
  const signed = frame.verified ? badge("good", "Signed in the log") : badge("warn", "Not verified");
  const body = [
    h("div", { class: "badges" }, outcomeOf(frame), signed),
    summary && h("p", { class: "block" }, quoted(summary)),
    facts({
      Time: h("code", {}, frame.time),
      Agent: [h("a", { href: here({ account: agent ?? "" }) }, agent), `, term ${frame.term}`],
      Domain: [domain, " ", h("code", { class: "soft" }, frame.domain_id)],
      Cost: counted(frame.magnitude ?? 0, "unit"),
      "Spent by then": `${counted(frame.spent ?? 0, "unit")} in the term`,
      "Approved by": frame.operator,
      Turn: turn_id && quoted(turn_id),
      Result:
        ended && `${counted(result_bytes ?? 0, "byte")}, after ${exact(Date.parse(ended) - Date.parse(frame.time))} ms`,
      "In the log": `Record ${exact(frame.record ?? 0)}, under law ${frame.law_serial}`,
      "Effect id": hex(frame.action_id),
      "Request digest": hex(frame.digest),
      "Result digest": hex(frame.result_digest),
    }),
    command(`pawl trace ${frame.action_id}`),
    steps.rows.length > 1 && section(turn_id ? "Its turn" : "Its steps", timeline(steps, frame)),
  ];
  return { title: [`${agent} in ${domain}`], body };
}

/** @type {Drawer} */
export async function turn(id, signal, params) {
  const steps = await get("turn", { id, agent: params.get("of") ?? "" }, signal);
  const body = steps.rows.length ? timeline(steps) : [h("p", {}, "The index has nothing of this turn.")];
  return { title: ["Turn ", quoted(id)], body };
}
