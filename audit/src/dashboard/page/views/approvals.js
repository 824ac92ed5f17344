// The requests that wait for an operator. Only an operator's key can answer one, and this page has none.

/** @import { Question, View } from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, time } from "../format.js";
import { badge, command, empty, pagerByOffset, turnLink } from "../parts.js";
import { quoted } from "../text.js";

/** @param {Question} asked */
function card(asked) {
  const { question, agent, domain, cost, summary, turn, expires } = asked;
  const inTurn = turn && [" in turn ", turnLink(agent, turn)];
  return h(
    "article",
    { class: "card padded section", "data-key": question, "data-row": true, tabindex: -1, "aria-labelledby": question },
    h(
      "div",
      { class: "top" },
      h("h2", { id: question }, `${agent} asks to use ${domain}`),
      badge("warn", counted(cost, "unit")),
    ),
    h("p", {}, h("span", { class: "soft" }, "Request: "), quoted(summary)),
    h("p", { class: "soft" }, "Asked at ", time(asked.time), inTurn, ". It lapses at ", time(expires), "."),
    command(`pawl approve ${question}`),
  );
}

/** @type {View} */
export const approvals = {
  path: "approvals",
  title: "Approvals",
  subtitle: "Requests that wait for an operator, who reads each in full and answers it in a terminal.",
  icon: "waiting",
  count: (summary) => ["warn", summary.waiting],
  async draw(params, summary, signal) {
    const page = await get("approvals", params, signal);
    const why = summary.running ? "A request that needs approval will appear here." : "The pipeline is stopped.";
    return {
      body: page.rows.length ? [...page.rows.map(card), pagerByOffset(page)] : [empty("waiting", "Nothing waits", why)],
    };
  },
};
