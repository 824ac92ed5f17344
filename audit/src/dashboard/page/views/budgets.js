// What each agent has left.

/** @import { Agent, Summary, Tone, View } from "../types.js" */
import { get } from "../api.js";
import { curve } from "../chart.js";
import { h } from "../dom.js";
import { brief, counted, exact, percent, time } from "../format.js";
import { empty, noMatch, opens, pagerByOffset, table } from "../parts.js";
import { filtered, here, to } from "../route.js";
import { badges, gauge, toneOf } from "./standing.js";

const ORDERS = { attention: "Attention", left: "Least left", spent: "Most spent", name: "Name" };

/** @type {(label: string, figure: number, more: string, href?: string, tone?: Tone) => HTMLElement} */
const tile = (label, figure, more, href, tone = "plain") =>
  h(
    href ? "a" : "div",
    { class: `card tile ${tone}`, href },
    h("span", { class: "soft" }, label),
    h("span", { class: "figure" }, brief(figure)),
    h("small", {}, more),
  );

/** @param {Summary} summary */
function tiles({ totals, waiting, refusals }) {
  if (!totals) return undefined;
  const { units_left, capacity, agents, actions } = totals;
  const waits = waiting > 0 ? "Held before any debit" : "Nothing is held";
  return h(
    "div",
    { class: "tiles" },
    tile("Units left", units_left, `${percent(units_left, capacity)} across ${counted(agents, "agent")}`),
    tile("Actions", actions, "Since the log began", to("frames")),
    tile("Refusals", refusals, "In the refusal log", to("refusals")),
    tile("Awaiting approval", waiting, waits, to("approvals"), waiting > 0 ? "warn" : "plain"),
  );
}

/** @param {string} chosen */
const orders = (chosen) =>
  Object.entries(ORDERS).map(([order, words]) => {
    const link = { class: "button", href: filtered({ order }), "aria-current": order === chosen && "true" };
    return h("a", link, h("span", { class: "unseen" }, "Sort by "), words);
  });

/** @param {Agent} agent */
const name = ({ agent, term }) => [
  opens(here({ account: agent }), "account", h("span", { class: "strong" }, agent)),
  term > 1 && h("small", {}, ` term ${exact(term)}`),
];

/** @param {Agent} agent */
const unattended = ({ unattended, unattended_units, sealed }) =>
  unattended !== null && !sealed && h("small", {}, `${brief(unattended_units)} of ${brief(unattended)} unattended`);

/** @type {(agent: Agent, summary: Summary) => Element} */
function trend(agent, { index }) {
  if (agent.burn_down.length) return curve(agent.burn_down, agent.capacity, toneOf(agent));
  return h("small", {}, ["ready", "waiting"].includes(index.state) ? "No frames to draw" : "Not indexed yet");
}

/** @param {Agent} agent */
function lastFrame({ burn_down }) {
  const last = burn_down.at(-1);
  return last && time(last.time);
}

/** @type {View} */
export const budgets = {
  path: "",
  title: "Budgets",
  subtitle: "What each agent has left. A budget never refills.",
  icon: "budget",
  search: "Search agents",
  async draw(params, summary, signal) {
    const page = await get("agents", params, signal);
    const none = params.has("q") ? noMatch() : empty("budget", "No agents", "The law names none.");
    const rows = table("Agents", page.rows, (agent) => agent.agent, [
      ["Agent", "", name],
      ["State", "pushed", (agent) => [badges(agent), unattended(agent)]],
      ["Units", "budget whole", (agent) => gauge(agent.units_left, agent.capacity, toneOf(agent))],
      ["Burn-down", "trend whole", (agent) => trend(agent, summary)],
      ["Last frame", "number soft spare", lastFrame],
    ]);
    return {
      lead: [tiles(summary)],
      filters: [
        h("small", { class: "spare", "aria-hidden": "true" }, "Sort by"),
        ...orders(params.get("order") ?? "attention"),
      ],
      body: page.rows.length ? [rows, pagerByOffset(page)] : [none],
    };
  },
};
