// Why requests were refused.

/** @import { Refusal, Replies, View } from "../types.js" */
import { get } from "../api.js";
import { meter } from "../chart.js";
import { h } from "../dom.js";
import { capital, counted, exact, time, worded } from "../format.js";
import { badge, chips, empty, narrows, noMatch, pagerByAge, table, turnLink } from "../parts.js";
import { filtered, queryOf } from "../route.js";
import { prose, quoted } from "../text.js";

const FILTERS = ["agent", "domain", "reason"];

/** @type {(reasons: Replies["refusals"]["reasons"], chosen: string | null) => HTMLElement} */
function byReason(reasons, chosen) {
  const most = Math.max(...reasons.map(({ count }) => count));
  const bars = reasons.map(({ reason, count }) => {
    const href = filtered({ reason: reason === chosen ? null : reason });
    const label = h("span", { class: "spread" }, worded(reason), " ", h("span", { class: "strong" }, exact(count)));
    const link = { class: "reason", href, "aria-current": reason === chosen && "true" };
    return h("li", { "data-key": reason }, h("a", link, label, meter(count, most, "bad")));
  });
  return h("section", { class: "card padded" }, h("h2", {}, "By reason"), h("ul", { class: "reasons" }, bars));
}

/** @param {Refusal} refusal */
const asked = ({ request, agent, turn }) => [
  request && h("p", {}, quoted(request)),
  turn && h("p", { class: "soft" }, "Turn ", turnLink(agent, turn)),
];

/** @param {Refusal} refusal */
const why = ({ explanation, law }) => [
  h("p", {}, prose(capital(explanation))),
  law && h("p", { class: "cited" }, quoted(`law.toml:${law.line}: ${law.text}`)),
];

/** @type {View} */
export const refusals = {
  path: "refusals",
  title: "Refusals",
  subtitle: "The reasons that no agent is told.",
  icon: "refusal",
  search: "Search requests, turns and names",
  count: (summary) => ["plain", summary.refusals],
  async draw(params, summary, signal) {
    const { rows, reasons, matching, older, lost } = await get("refusals", queryOf(params, FILTERS), signal);
    const none = summary.refusals > 0 ? noMatch() : empty("refusal", "No refusals", "Nothing has been refused.");
    const list = table("Refusals, newest first", rows, (refusal) => refusal.sequence, [
      [
        "Time",
        "tight soft",
        (refusal) => h("span", { class: "opens inert", tabindex: -1, "data-row": true }, time(refusal.time)),
      ],
      ["Agent", "named strong", (refusal) => narrows("agent", refusal.agent)],
      ["Domain", "named", (refusal) => narrows("domain", refusal.domain)],
      ["Request", "asked whole", asked],
      ["Why", "whole", why],
      ["Reason", "tight number pushed", (refusal) => badge("bad", worded(refusal.reason))],
    ]);
    const note = lost > 0 && h("p", { class: "soft" }, `The refusal log no longer has ${counted(lost, "other")}.`);
    return {
      lead: [reasons.length > 0 && byReason(reasons, params.get("reason"))],
      filters: chips(params, FILTERS),
      body: rows.length ? [list, pagerByAge(counted(matching, "refusal"), params, older), note] : [none],
    };
  },
};
