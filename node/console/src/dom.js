// Makes elements, and brings the page up to date with them.
//
// Invariant: a string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

const SVG = new Set(["svg", "path", "line", "rect", "title"]);
const HANDLERS = /** @type {const} */ (["onclick", "onchange", "onsubmit"]);

/**
 * @param {string} selector A tag and its classes, such as `a.button.primary`.
 * @param {Attributes | Content} [first] Attributes, or the first of the content.
 * @param {Content[]} rest
 * @returns {HTMLElement}
 */
export function h(selector, first, ...rest) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const namespace = SVG.has(tag) ? "2000/svg" : "1999/xhtml";
  const element = /** @type {HTMLElement} */ (
    document.createElementNS(`http://www.w3.org/${namespace}`, tag)
  );
  if (classes.length) element.classList.add(...classes);
  if (typeof first !== "object" || first instanceof Node || Array.isArray(first)) {
    rest.unshift(first);
  } else {
    for (const [name, value] of Object.entries(first)) {
      if (typeof value === "function") Object.assign(element, { [name]: value });
      else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
    }
  }
  const append = (/** @type {Content} */ content) => {
    if (Array.isArray(content)) content.forEach(append);
    else if (content) element.append(content);
  };
  append(rest);
  return element;
}

/**
 * Changes `old` as little as it takes to look like `fresh`, so that the focus, a selection and what
 * has been typed outlast a refresh. Elements whose `data-key` differ are never taken for each other.
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const node of [...old.childNodes]) {
    if (keyOf(node) && !keys.has(keyOf(node))) node.remove();
  }
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) {
      old.append(node);
    } else if (present instanceof Element && node instanceof Element && isSame(present, node)) {
      copyAttributes(present, node);
      morph(present, node);
    } else if (keyOf(present)) {
      present.before(node);
    } else if (!present.isEqualNode(node)) {
      present.replaceWith(node);
    }
  });
  while (old.childNodes.length > wanted.length) old.lastChild?.remove();
}

/** @type {(node: Node) => string | null} */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/** @type {(a: Element, b: Element) => boolean} */
const isSame = (a, b) => a.tagName === b.tagName && keyOf(a) === keyOf(b);

/** @type {(to: Element, from: Element) => void} */
function copyAttributes(to, from) {
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name) && name !== "open") to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(to, name, Reflect.get(from, name));
}
