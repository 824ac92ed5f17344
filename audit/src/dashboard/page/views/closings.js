// The domains that agents have closed to themselves.

/** @import { View } from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { badge, empty, noMatch, opens, pagerByOffset, table } from "../parts.js";
import { here, to } from "../route.js";

/** @type {View} */
export const closings = {
  path: "closings",
  title: "Closings",
  subtitle: "Once an agent has used some domains, others are closed to it.",
  icon: "closing",
  search: "Search agents and domains",
  count: (summary) => ["plain", summary.totals?.closings ?? 0],
  async draw(params, _summary, signal) {
    const page = await get("closings", params, signal);
    const none = params.has("q")
      ? noMatch()
      : empty("closing", "Nothing is closed", "No agent has used a domain that closes another of its own.");
    const list = table("Closed domains", page.rows, ({ agent, domain }) => `${agent} ${domain}`, [
      ["Agent", "strong", ({ agent }) => opens(here({ account: agent }), "account", agent)],
      ["Domain", "pushed", ({ domain }) => badge("bad", `${domain} is closed`)],
      [
        "Cause",
        "whole",
        ({ closed_by, law_serial }) => ["It used ", h("strong", {}, closed_by), `, first under law ${law_serial}`],
      ],
      [
        "Evidence",
        "whole",
        ({ agent, closed_by }) =>
          h(
            "a",
            { class: "name link", href: to("frames", { agent, domain: closed_by }) },
            `Its frames in ${closed_by}`,
          ),
      ],
    ]);
    const hint = h(
      "p",
      { class: "soft" },
      "A closing outlives a term. Only ",
      h("code", {}, "pawl renew AGENT --reopen"),
      " lifts it.",
    );
    return { body: page.rows.length ? [list, pagerByOffset(page), hint] : [none] };
  },
};
