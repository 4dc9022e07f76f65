// What the popup and the panel share.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element. Its children are nodes or text, never markup.
 * @param {string} tag
 * @param {Record<string, unknown>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties, ...children) {
  const el = Object.assign(document.createElement(tag), properties);
  el.append(...children);
  return el;
}

/** Asks the service worker to do something. @param {string} command @param {object} args @returns {Promise<{error?: string}>} */
export const ask = (command, args = {}) => chrome.runtime.sendMessage({ command, args });
