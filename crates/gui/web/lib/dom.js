// Builds elements. A string always becomes a text node, so no name or label is ever read as markup.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {(event: Event) => void} Handler */
/** @typedef {Record<string, string | number | boolean | undefined | Handler>} Attributes */

/** @type {WeakMap<EventTarget, Map<string, Handler>>} */
const handlers = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class. `onclick` and the like take functions.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes a parent hold these children, changing as little as it can. So focus, selected text, scrolling and open
 * sections outlast a live update. The new nodes may be thrown away, so nothing may keep a reference to one.
 * @param {Element} parent
 * @param {Child} children
 */
export function update(parent, children) {
  const [old, wanted] = [[...parent.childNodes], nodes(children)];
  for (const [index, node] of wanted.entries()) {
    const same = old[index];
    if (!same) {
      parent.append(node);
    } else if (same instanceof Element && node instanceof Element && same.tagName === node.tagName) {
      adopt(same, node);
    } else if (!same.isEqualNode(node)) {
      same.replaceWith(node);
    }
  }
  for (const surplus of old.slice(wanted.length)) surplus.remove();
}

/**
 * @param {Element} parent
 * @param {Child} children
 */
export function replace(parent, children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * @template {Element} Built
 * @param {Built} element
 * @param {Attributes | string} attributes
 * @param {Child} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") {
      listen(element, name.slice("on".length), value);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function adopt(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  handlers.delete(old);
  for (const [type, handler] of handlers.get(wanted) ?? []) listen(old, type, handler);
  update(old, [...wanted.childNodes]);
}

/**
 * @param {Element} element
 * @param {string} type
 * @param {Handler} handler
 */
function listen(element, type, handler) {
  handlers.set(element, (handlers.get(element) ?? new Map()).set(type, handler));
  element.addEventListener(type, dispatch);
}

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) handlers.get(event.currentTarget)?.get(event.type)?.(event);
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [document.createTextNode(String(child))] : [];
}
