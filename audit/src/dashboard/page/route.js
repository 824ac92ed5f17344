// What is shown lives in the address, as in `#/frames?agent=coder`, so links and the Back button work.

/** @typedef {Record<string, string | number | null>} Changes */

export function current() {
  const [, view = "", query = ""] = /^#\/([a-z]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

/** @type {(view: string, changes?: Changes, params?: URLSearchParams) => string} */
export function to(view, changes = {}, params = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") params.delete(name);
    else params.set(name, String(value));
  }
  return params.size ? `#/${view}?${params}` : `#/${view}`;
}

/**
 * The present address with `changes`, and with no drawer but one that they name. Null removes a parameter.
 * @param {Changes} changes
 */
export function here(changes) {
  const { view, params } = current();
  return to(view, { account: null, frame: null, turn: null, of: null, ...changes }, params);
}

/**
 * The same, from the first page.
 * @param {Changes} changes
 */
export const filtered = (changes) => here({ offset: null, before: null, ...changes });

/**
 * Makes a filter of each word such as `agent:coder`.
 * @param {URLSearchParams} params
 * @param {string[]} filters
 */
export function queryOf(params, filters) {
  const query = new URLSearchParams(params);
  const words = (params.get("q") ?? "").split(/\s+/).filter((word) => {
    const [, name = "", value = ""] = /^(\w+):(.*)$/.exec(word) ?? [];
    if (filters.includes(name)) query.set(name, value);
    return !filters.includes(name);
  });
  query.set("q", words.join(" "));
  return query;
}
