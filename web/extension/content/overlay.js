// What the person sees of an agent in a page: a lit border, a ghost cursor, and the frame that holds the log and the chat.
// Styles are set on the elements, which a page's CSP does not forbid.
var usherOverlay = (() => {
  const ACCENT = '#4f46e5';
  const HOST = 'usher-overlay';
  const LIT_MS = 3000;

  /** @param {string} tag @param {string} style */
  function make(tag, style) {
    const el = document.createElement(tag);
    el.style.cssText = `all:initial;position:fixed;z-index:2147483647;${style}`;
    return el;
  }

  /** The overlay's border, cursor and panel. It lies outside the body, where outlines do not look. */
  function parts() {
    const host = document.querySelector(`:root>${HOST}`);
    const root = host && usherDom.shadowOf(host);
    if (root) return root;
    const fresh = make(HOST, 'inset:0 auto auto 0');
    const made = fresh.attachShadow({ mode: 'closed' });
    made.append(
      make('div', `inset:0;pointer-events:none;opacity:0;box-shadow:inset 0 0 0 3px ${ACCENT},inset 0 0 28px 2px ${ACCENT}80`),
      make('div', `left:50%;top:50%;width:18px;height:22px;pointer-events:none;opacity:0;background:${ACCENT};transition:left .2s,top .2s;` +
        'clip-path:polygon(0 0,100% 62%,52% 66%,22% 100%)'),
    );
    document.documentElement.append(fresh);
    return made;
  }

  /** Lights the border for a moment, and moves the cursor to a point of the viewport. @param {{x: number, y: number}} point */
  function act({ x, y }) {
    if (!(document.documentElement instanceof HTMLElement)) return;
    const [border, cursor] = /** @type {HTMLElement[]} */ ([...parts().children]);
    Object.assign(cursor.style, { left: `${x}px`, top: `${y}px` });
    for (const el of [border, cursor]) el.animate([{ opacity: 1 }, { opacity: 1, offset: 0.85 }, { opacity: 0 }], LIT_MS);
  }

  /** @param {boolean} on */
  function panel(on) {
    const frame = parts().querySelector('iframe');
    if (!on) frame?.remove();
    if (!on || frame) return true;
    const made = make('iframe', 'right:16px;bottom:16px;width:320px;height:min(360px,100vh - 32px);border-radius:14px;' +
      'box-shadow:0 0 0 1px #8884,0 12px 32px #0004');
    made.title = 'usher: what the agent does, and a chat with it';
    made.setAttribute('src', chrome.runtime.getURL('ui/panel.html'));
    parts().append(made);
    return true;
  }

  /** Whether an element is the overlay's, and so no part of the page. @param {Element} el */
  function owns(el) {
    const root = Node.prototype.getRootNode.call(el);
    return usherDom.tag(root instanceof ShadowRoot ? root.host : el) === HOST;
  }

  return { act, panel, owns };
})();
