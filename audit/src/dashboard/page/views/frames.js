// The actions that were authorized, newest first.

/** @import { Row, Tone, View } from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, exact, time, worded } from "../format.js";
import { badge, chips, empty, narrows, noMatch, opens, pagerByAge, table } from "../parts.js";
import { here, queryOf } from "../route.js";
import { quoted } from "../text.js";

const FILTERS = ["agent", "domain", "outcome"];
/** The server searches for a moment at a time. After this many, a person must ask for more. */
const STRETCHES_MAX = 10;
/** @type {Record<string, Tone>} */
const OUTCOMES = { done: "good", failed: "warn", timed_out: "warn", withheld: "bad" };

/** @param {Row} frame */
export const outcomeOf = ({ outcome }) => badge(OUTCOMES[outcome ?? ""] ?? "plain", worded(outcome ?? "no outcome"));

/** @type {(query: URLSearchParams, signal: AbortSignal) => Promise<{ rows: Row[], older: string | null }>} */
async function search(query, signal) {
  let { rows, older, limit } = await get("frames", query, signal);
  for (let stretch = 1; older !== null && rows.length < limit && stretch < STRETCHES_MAX; stretch++) {
    query.set("before", older);
    const more = await get("frames", query, signal);
    [rows, older] = [[...rows, ...more.rows], more.older];
  }
  return { rows, older };
}

/** @param {Row} frame */
const request = ({ summary, operator }) => [
  summary ? h("div", { class: "clamped" }, quoted(summary)) : h("span", { class: "soft" }, "A record only"),
  operator && h("small", {}, ` Approved by ${operator}`),
];

/** @param {Row} frame */
const opener = (frame) =>
  opens(here({ frame: frame.action_id ?? "" }), `frame of ${frame.agent} in ${frame.domain}`, time(frame.time));

/** @type {View} */
export const frames = {
  path: "frames",
  title: "Frames",
  subtitle: "Every action that was authorized, as it happens.",
  icon: "frames",
  search: "Search text, an effect id, or agent:NAME",
  async draw(params, summary, signal) {
    const { rows, older } = await search(queryOf(params, FILTERS), signal);
    const list = table("Frames, newest first", rows, (frame) => frame.ledger_id, [
      ["Time", "tight soft", opener],
      ["Agent", "named strong", (frame) => narrows("agent", frame.agent)],
      ["Domain", "named", (frame) => narrows("domain", frame.domain)],
      ["Request", "whole", request],
      ["Units", "tight number pushed", (frame) => exact(frame.magnitude ?? 0)],
      ["Outcome", "tight", outcomeOf],
    ]);
    const filters = chips(params, FILTERS);
    if (rows.length) return { filters, body: [list, pagerByAge(counted(rows.length, "frame"), params, older)] };
    if (older !== null) {
      const none = empty("search", "No match so far", "Older frames have not been searched yet.");
      return { filters, body: [none, pagerByAge("", params, older)] };
    }
    if (summary.index.state === "building") {
      return { filters, body: [empty("waiting", "Not indexed yet", "Frames appear here as the index grows.")] };
    }
    const isNew = summary.totals?.actions === 0;
    return {
      filters,
      body: [isNew ? empty("frames", "No frames yet", "An agent's first action will appear here.") : noMatch()],
    };
  },
};
