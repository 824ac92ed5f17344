// One agent's account, in the drawer.

/** @import { Agent, Drawer, Grant } from "../types.js" */
import { get } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { counted, exact } from "../format.js";
import { badge, command, facts, section, table } from "../parts.js";
import { to } from "../route.js";
import { badges, gauge, toneOf } from "./standing.js";

/** @param {Agent} agent */
function remedies({ agent, states, in_law, sealed }) {
  const lines = [
    states.includes("paused") && `pawl resume ${agent}`,
    states.includes("unattended") && `pawl check-in ${agent}`,
    in_law && sealed && `pawl renew ${agent}`,
  ].filter((line) => line !== false);
  return lines.length > 0 && section("To let it act again, an operator runs", lines.map(command));
}

/** @param {Grant} grant */
function limit({ closed_by, capacity, units_left }) {
  if (closed_by) return badge("bad", `Closed by ${closed_by}`);
  return capacity === null ? h("small", {}, "No limit of its own") : gauge(units_left ?? 0, capacity, "good");
}

/** @type {Drawer} */
export async function account(name, signal) {
  const { agent, grants } = await get("agent", { name }, signal);
  const { actions, actions_left, unattended, unattended_units, forfeited_units, burn_down, capacity } = agent;
  const links = Object.entries({ frames: "Its frames", refusals: "Its refusals" }).map(([view, words]) =>
    h("a", { class: "button", href: to(view, { agent: name }) }, words),
  );
  const domains = table("Domains", grants, (grant) => grant.domain, [
    ["Domain", "strong", (grant) => grant.domain],
    ["Spent", "number pushed", (grant) => counted(grant.units_spent, "unit")],
    ["Limit", "whole", limit],
  ]);
  const body = [
    h("div", { class: "top" }, badges(agent), h("div", { class: "filters" }, links)),
    h("div", {}, gauge(agent.units_left, capacity, toneOf(agent))),
    burn_down.length > 0 && section("Burn-down in this term", chart(burn_down, capacity, toneOf(agent))),
    facts({
      Term: exact(agent.term),
      "Spent in it": !agent.revoked && counted(capacity - agent.units_left, "unit"),
      Actions: actions !== null && `${exact(actions_left ?? 0)} of ${exact(actions)} left`,
      Unattended:
        unattended !== null && `${exact(unattended_units)} of ${counted(unattended, "unit")} since the last check-in`,
      Forfeited: forfeited_units > 0 && `${counted(forfeited_units, "unit")}, lost in a crash`,
    }),
    remedies(agent),
    grants.length > 0 && domains,
  ];
  return { title: [agent.agent], body };
}
