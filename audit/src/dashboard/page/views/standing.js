// How an account stands, in a colour and in words.

/** @import { Agent, Tone } from "../types.js" */
import { meter } from "../chart.js";
import { h } from "../dom.js";
import { exact, percent } from "../format.js";
import { badge } from "../parts.js";

/** @type {Record<Agent["states"][number], [Tone, string]>} */
const STATES = {
  revoked: ["bad", "Revoked"],
  spent: ["bad", "Spent"],
  paused: ["warn", "Paused"],
  unattended: ["warn", "Needs a check-in"],
  low: ["warn", "Low"],
  removed: ["plain", "Not in the law"],
};

/** @type {(agent: Agent) => Tone} */
export function toneOf({ states, sealed, in_law }) {
  if (!in_law) return "plain";
  if (sealed) return "bad";
  return states.includes("low") ? "warn" : "good";
}

/** @param {Agent} agent */
export function badges({ states }) {
  const shown = states.length ? states.map((state) => badge(...STATES[state])) : badge("good", "Active");
  return h("div", { class: "badges" }, shown);
}

/** @type {(left: number, all: number, tone: Tone) => Element[]} */
export function gauge(left, all, tone) {
  const figures = h("span", {}, h("span", { class: "strong" }, exact(left)), h("small", {}, ` of ${exact(all)} left`));
  return [h("div", { class: "spread" }, figures, h("small", {}, percent(left, all))), meter(left, all, tone)];
}
