// Making and updating nodes. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => HTMLElement} */
export const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * An element of index.html.
 * @template {HTMLElement} E
 * @param {string} id
 * @param {new () => E} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/** @param {Node} node */
const kindOf = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;

/**
 * Makes `children` the content of `parent`. A node of the same tag and `data-key` stays where it is and is updated, so
 * focus, selection and a screen reader's place survive a live update.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  const present = Map.groupBy(parent.childNodes, kindOf);
  const nodes = [...h("div", {}, children).childNodes].map((fresh) => {
    const old = present.get(kindOf(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const unused of [...present.values()].flat()) unused.remove();
  nodes.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

/** @type {(old: Node, fresh: Node) => void} */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patch(old, [...fresh.childNodes]);
}

/**
 * Says something to a screen reader.
 * @param {string} words
 */
export function announce(words) {
  part("spoken").textContent = words;
}
