// What the views are made of.

/** @import { Child } from "./dom.js" */
/** @import { Icon } from "./icons.js" */
/** @import { Page, Tone } from "./types.js" */
import { h } from "./dom.js";
import { exact } from "./format.js";
import { icon } from "./icons.js";
import { filtered, here } from "./route.js";
import { quoted, visible } from "./text.js";

/** @type {(tone: Tone, words: string) => HTMLElement} */
export const badge = (tone, words) => h("span", { class: `badge ${tone}` }, words);

/** @type {(tone: Tone, sign: Icon, ...content: (Child | Child[])[]) => HTMLElement} */
export const banner = (tone, sign, ...content) =>
  h("div", { class: `banner ${tone}` }, icon(sign), h("div", {}, ...content));

/** @type {(label: string, at: { done: number, total: number }) => HTMLElement} */
export const progress = (label, { done, total }) =>
  h("progress", { "aria-label": label, max: total || 1, value: total > 0 && done });

/** @type {(sign: Icon, title: string, ...words: Child[]) => HTMLElement} */
export const empty = (sign, title, ...words) =>
  h("div", { class: "card empty", "data-key": "empty" }, icon(sign), h("h2", {}, title), h("p", {}, words));

export const noMatch = () => empty("search", "Nothing matches", "Change the search, or remove a filter.");

/** @type {(title: string, ...content: (Child | Child[])[]) => HTMLElement} */
export const section = (title, ...content) =>
  h("section", { class: "section", "data-key": title }, h("h3", {}, title), ...content);

/**
 * Terms and their values. One with no value is left out.
 * @param {Record<string, Child | Child[]>} pairs
 */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  const nodes = given.flatMap(([term, value]) => [h("dt", {}, term), h("dd", { "data-key": term }, value)]);
  return h("dl", { class: "facts" }, nodes);
}

/**
 * A line for the operator's terminal. It must hold nothing that an agent chose.
 * @param {string} line
 */
export function command(line) {
  const copy = h(
    "button",
    { type: "button", class: "button", "data-copy": line, "aria-label": `Copy ${line}` },
    "Copy",
  );
  return h("div", { class: "command" }, h("code", {}, line), copy);
}

/**
 * @template Row
 * @param {string} caption
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {[title: string, classes: string, cell: (row: Row) => Child | Child[]][]} columns
 */
export function table(caption, rows, key, columns) {
  const heads = columns.map(([title, classes]) => h("th", { scope: "col", class: classes }, title));
  const cells = (/** @type {Row} */ row) => columns.map(([, classes, cell]) => h("td", { class: classes }, cell(row)));
  const body = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  const parts = [h("caption", { class: "unseen" }, caption), h("thead", {}, h("tr", {}, heads)), h("tbody", {}, body)];
  return h("div", { class: "card", "data-key": caption }, h("table", { class: "rows" }, parts));
}

/**
 * The link that stands for its whole row.
 * @type {(href: string, label: string, ...content: Child[]) => HTMLElement}
 */
export const opens = (href, label, ...content) =>
  h("a", { class: "opens", href, "data-row": true }, content, h("span", { class: "unseen" }, `, ${label}`));

/**
 * A name that narrows the list to itself. The keyboard has the search for that, so it is no tab stop.
 * @type {(filter: string, name: string | null) => HTMLElement}
 */
export const narrows = (filter, name) =>
  name === null
    ? h("span", { class: "soft" }, "unknown")
    : h("a", { class: "name", href: filtered({ [filter]: name }), tabindex: -1, title: `Only this ${filter}` }, name);

/** @type {(agent: string | null, turn: string) => HTMLElement} */
export const turnLink = (agent, turn) =>
  h("a", { class: "name link", href: here({ turn, of: agent ?? "" }) }, quoted(turn));

/**
 * A button to remove each of these filters that is set.
 * @type {(params: URLSearchParams, names: string[]) => Child[]}
 */
export const chips = (params, names) =>
  names.map((name) => {
    const value = params.get(name);
    const link = { class: "button", href: filtered({ [name]: null }), "aria-current": "true", "data-key": name };
    const hint = h("span", { class: "unseen" }, "Remove the filter ");
    return value && h("a", link, hint, h("span", {}, `${name}: `, visible(value)), icon("cross"));
  });

/** @type {(words: string, links: Record<"prev" | "next", [label: string, href: string | false]>) => HTMLElement} */
function pager(words, links) {
  const isNeeded = Object.values(links).some(([, href]) => href);
  const buttons = Object.entries(links).map(
    ([rel, [label, href]]) => href && h("a", { class: "button", rel, href, "data-key": rel }, label),
  );
  return h(
    "div",
    { class: isNeeded ? "pager" : "unseen", "data-key": "pager" },
    h("p", { id: "shown" }, words),
    buttons,
  );
}

/** @param {Page<unknown>} page */
export const pagerByOffset = ({ rows, offset, limit, total }) =>
  pager(`${exact(offset + 1)} to ${exact(offset + rows.length)} of ${exact(total)}`, {
    prev: ["Previous", offset > 0 && here({ offset: Math.max(offset - limit, 0) || null })],
    next: ["Next", offset + limit < total && here({ offset: offset + limit })],
  });

/** @type {(words: string, params: URLSearchParams, older: string | number | null) => HTMLElement} */
export const pagerByAge = (words, params, older) =>
  pager(words, {
    prev: ["Newest", params.has("before") && here({ before: null })],
    next: ["Older", older !== null && here({ before: older })],
  });
