// Showing text that an agent chose.

import { h } from "./dom.js";

/** Controls, bidirectional marks, and whatever else has no shape or passes for a plain space. */
const DECEPTIVE = /((?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
/** @type {Record<string, string>} */
const SHORT = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/**
 * `text`, with each deceptive character written as an escape. The escape is boxed, which an agent cannot imitate.
 * @param {string} text
 */
export function visible(text) {
  const escaped = (/** @type {string} */ c) => SHORT[c] ?? `\\u{${c.codePointAt(0)?.toString(16)}}`;
  return text.split(DECEPTIVE).map((run, at) => (at % 2 ? h("span", { class: "escape" }, escaped(run)) : run));
}

/**
 * One of Pawl's own sentences, in which backticks mark code.
 * @param {string} sentence
 */
export const prose = (sentence) =>
  sentence.split(/`([^`]+)`/).flatMap((run, at) => (at % 2 ? h("code", {}, visible(run)) : visible(run)));

/**
 * An agent's text, set apart from the page's own words.
 * @param {string} text
 */
export const quoted = (text) => h("code", { class: "quoted" }, visible(text));
