// Reads a page as a person sees it: through shadow roots and slots, by what is visible and what it is called.
// Any element may be a form, whose inputs shadow its properties by name, so those go through the prototypes.
var usherDom = (() => {
  /** @typedef {Document | ShadowRoot | Element} Scope */

  /** @type {(prototype: object, name: string) => (node: Node, ...args: unknown[]) => any} */
  const native = (prototype, name) => {
    const property = Object.getOwnPropertyDescriptor(prototype, name);
    return Function.prototype.call.bind(property?.get ?? property?.value);
  };
  const parentNode = native(Node.prototype, 'parentNode');
  const childNodes = native(Node.prototype, 'childNodes');
  const position = native(Node.prototype, 'compareDocumentPosition');
  const openShadow = native(Element.prototype, 'shadowRoot');
  const checkVisibility = native(Element.prototype, 'checkVisibility');
  const animations = native(Element.prototype, 'getAnimations');
  const getAttribute = native(Element.prototype, 'getAttribute');
  const selectInElement = native(Element.prototype, 'querySelectorAll');
  const selectInDocument = native(Document.prototype, 'querySelectorAll');
  /** @type {(el: Element) => string} */
  const tag = native(Element.prototype, 'localName');
  /** @type {(el: Element, css: string) => boolean} */
  const matches = native(Element.prototype, 'matches');
  /** @type {(el: Element) => DOMRect} */
  const box = native(Element.prototype, 'getBoundingClientRect');
  /** @type {(el: Element, name: string) => string} */
  const attr = (el, name) => getAttribute(el, name) ?? '';

  const CONTROLS =
    'a[href],button,input,select,textarea,summary,[onclick],[tabindex],[role=button],[role=link],[role=tab],[role=menuitem]';
  const UNREAD = new Set(['script', 'style', 'noscript', 'template', 'select', 'textarea', 'head']);
  const INLINE = new Set(['b', 'i', 'u', 'em', 'strong', 'mark', 'wbr']);

  /** @type {WeakMap<Element, ShadowRoot>} */
  const adopted = new WeakMap();
  /** @type {((el: HTMLElement) => ShadowRoot | null) | undefined} */
  const extensionShadow = Reflect.get(globalThis, 'chrome')?.dom?.openOrClosedShadowRoot;

  /**
   * Keeps a function's result until the running script returns, so that one look at a page walks it once.
   * @template T
   * @param {() => T} compute
   * @returns {() => T}
   */
  function perLook(compute) {
    /** @type {{value: T, epoch: number} | null} */
    let kept = null;
    return () => {
      if (kept?.epoch !== epoch) {
        kept = { value: compute(), epoch };
        void Promise.resolve().then(() => (kept = null));
      }
      return kept.value;
    };
  }
  let epoch = 0;

  /** Makes a closed shadow root, found over CDP, as reachable as an open one. @param {ShadowRoot} root */
  function adopt(root) {
    adopted.set(root.host, root);
    epoch++;
  }

  /** @param {Element} el @returns {ShadowRoot | null} */
  function shadowOf(el) {
    return openShadow(el) ?? adopted.get(el) ?? (extensionShadow && el instanceof HTMLElement ? extensionShadow(el) : null);
  }

  /** @param {Scope} scope @param {string} css @returns {NodeListOf<HTMLElement>} */
  function select(scope, css) {
    if (scope instanceof ShadowRoot) return scope.querySelectorAll(css);
    return scope instanceof Element ? selectInElement(scope, css) : selectInDocument(scope, css);
  }

  /** The document and every shadow root in it. */
  const roots = perLook(() => {
    /** @type {(Document | ShadowRoot)[]} */
    const found = [document];
    for (const root of found) {
      // Leaving out common elements that cannot host a root saves making a wrapper for each.
      const hosts = select(root, ':not(a,li,td,tr,img,option,path,svg,i,b,br,input,button,label,ul,script,link,meta)');
      for (let i = 0, n = hosts.length; i < n; i++) {
        const shadow = shadowOf(hosts[i]);
        if (shadow) found.push(shadow);
      }
    }
    return found;
  });

  /** The element that this one is drawn in: its slot, its parent or its root's host. @param {Node} node @returns {HTMLElement | null} */
  function parent(node) {
    const up = parentNode(node);
    if (up instanceof ShadowRoot) return /** @type {HTMLElement} */ (up.host);
    if (!(up instanceof Element)) return null;
    const shadow = shadowOf(up);
    const slot = shadow && [...shadow.querySelectorAll('slot')].find((s) => s.assignedNodes().includes(node));
    return slot ?? /** @type {HTMLElement} */ (up);
  }

  /** The nodes drawn in this one. @param {Node} node @returns {Iterable<Node>} */
  function children(node) {
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length ? assigned : childNodes((node instanceof Element && shadowOf(node)) || node);
  }

  /** @param {Element | null} el @param {string} css @returns {HTMLElement | null} */
  function closest(el, css) {
    while (el && !matches(el, css)) el = parent(el);
    return /** @type {HTMLElement | null} */ (el);
  }

  /** @param {Element} outer @param {Element | null} el */
  function contains(outer, el) {
    while (el && el !== outer) el = parent(el);
    return el !== null;
  }

  /** @param {Node} a @param {Node} b */
  const byPosition = (a, b) => (position(a, b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1);

  /** Sorts elements into the order in which they are drawn. @template {Element} T @param {T[]} elements @returns {T[]} */
  function inOrder(elements) {
    if (roots().length === 1) return [...new Set(elements)].sort(byPosition);
    /** @type {Map<Element | null, Element[]>} */
    const below = new Map([[null, []]]);
    for (const el of elements) {
      /** @type {Element[]} */
      const path = [];
      /** @type {Element | null} */
      let at = el;
      for (; at && !below.has(at); at = parent(at)) path.push(at);
      for (const step of path.reverse()) {
        below.get(at)?.push(step);
        below.set((at = step), []);
      }
    }
    /** @type {Set<Element | null>} */
    const wanted = new Set(elements);
    /** @type {T[]} */
    const sorted = [];
    /** @param {Element | null} el */
    const visit = (el) => {
      if (wanted.has(el)) sorted.push(/** @type {T} */ (el));
      below.get(el)?.sort(byPosition).forEach(visit);
    };
    visit(null);
    return sorted;
  }

  /** Every match under scope, through shadow roots, in drawn order. @param {string} css @param {Scope} scope @returns {HTMLElement[]} */
  function all(css, scope = document) {
    if (roots().length === 1) return [...select(scope, css)];
    const top = scope instanceof ShadowRoot ? scope.host : scope;
    const found = roots().flatMap((root) => [...select(root, css)]);
    return inOrder(top instanceof Element ? found.filter((el) => contains(top, parent(el))) : found);
  }

  /** Elements with a class or id, and those two as one string. Of very many, both ends, where a page's own parts are. */
  const classed = perLook(() => {
    const every = all('[class],[id]');
    const kept = every.length > 3000 ? [...every.slice(0, 2000), ...every.slice(-1000)] : every;
    return kept.map((el) => ({ el, names: `${attr(el, 'class')} ${attr(el, 'id')}` }));
  });

  /** The elements whose class or id matches. A selector for each word would cost a pass over the page. @param {RegExp} pattern */
  const named = (pattern) => classed().filter(({ names }) => pattern.test(names)).map(({ el }) => el);

  /** Whether a clip or clip-path leaves nothing to see. @param {CSSStyleDeclaration} style */
  function clippedAway(style) {
    const clip = /absolute|fixed/.test(style.position) && style.getPropertyValue('clip').match(/-?[\d.]+/g)?.map(Number);
    if (clip && clip.length === 4 && (clip[1] - clip[3] < 2 || clip[2] - clip[0] < 2)) return true;
    return /^(inset\((50|[6-9]\d|100)%\)|circle\(0(px|%)?[ )]|polygon\((0px 0px,? ?)+\))/.test(style.clipPath);
  }

  /**
   * Whether a person could see the element, scrolling if need be. One that is fading in counts already.
   * @param {Element} el
   * @returns {boolean}
   */
  function visible(el) {
    if (!checkVisibility(el, { visibilityProperty: true })) {
      return getComputedStyle(el).display === 'contents' && [...children(el)].some((c) => c instanceof Element && visible(c));
    }
    let rect = box(el);
    if (rect.width < 2 || rect.height < 2) return false;
    let placed = 'static';
    for (let at = /** @type {Element | null} */ (el); at; at = parent(at)) {
      const style = getComputedStyle(at);
      if (clippedAway(style) || (Number(style.opacity) < 0.05 && !animations(at).length)) return false;
      // Overflow does not cut a positioned box off until its containing block is reached.
      const holds = placed === 'absolute' ? style.position !== 'static' : placed !== 'fixed';
      if (!holds && style.transform === 'none') continue;
      placed = style.position;
      if (at === el || style.overflow === 'visible' || /^(inline|contents)$/.test(style.display) || matches(at, 'html,body')) continue;
      const frame = box(at);
      if (frame.width < 2 || frame.height < 2) return false;
      if (/auto|scroll/.test(style.overflow)) {
        if (rect.right < frame.left - 2000 || rect.left > frame.right + 5000) return false;
        rect = frame;
      } else if (style.overflowX !== 'visible' && (rect.right <= frame.left || rect.left >= frame.right)) return false;
      else if (style.overflowY !== 'visible' && frame.height < innerHeight / 2 && (rect.bottom <= frame.top || rect.top >= frame.bottom)) return false;
    }
    if (placed === 'fixed') return rect.right > 0 && rect.bottom > 0 && rect.left < innerWidth && rect.top < innerHeight * 3;
    const left = rect.left + scrollX;
    const reachable = left + rect.width > 0 || (document.dir === 'rtl' && left > -innerWidth);
    return reachable && left < innerWidth + 4000 && rect.bottom + scrollY > 0;
  }

  /** The text drawn in a node, spaces collapsed, cut at limit. @param {Node} node @param {number} limit */
  function text(node, limit = 300) {
    let out = '';
    /** @param {Node} at */
    const read = (at) => {
      if (at instanceof Text) out += (out.endsWith(' ') ? at.data.trimStart() : at.data).replace(/\s+/g, ' ');
      if (!(at instanceof Element)) return;
      const name = tag(at);
      if (UNREAD.has(name) || (at !== node && skipHidden && !drawn(at))) return;
      const gap = INLINE.has(name) ? '' : ' ';
      if (!out.endsWith(' ')) out += gap;
      if (name === 'img' || name === 'svg') out += attr(at, 'alt') || attr(at, 'aria-label');
      for (const child of children(at)) {
        if (out.length > limit) return;
        read(child);
      }
      if (!out.endsWith(' ')) out += gap;
    };
    // A hidden label still names its field, so hidden parts are left out only of something that is shown.
    const skipHidden = node instanceof Element && drawn(node);
    read(node);
    return out.replace(/\s+/g, ' ').trim().slice(0, limit);
  }

  /** Whether the element takes part in layout: far cheaper than visible. @param {Element} el @returns {boolean} */
  function drawn(el) {
    if (checkVisibility(el, { visibilityProperty: true })) return true;
    const up = parent(el);
    return getComputedStyle(el).display === 'contents' && up !== null && drawn(up);
  }

  /** The text of the elements that an attribute such as aria-labelledby lists. @param {Element} el @param {string} name */
  function referenced(el, name) {
    const ids = attr(el, name).split(/\s+/).filter(Boolean);
    if (!ids.length) return '';
    const root = Node.prototype.getRootNode.call(el);
    const found = ids.map((id) => (root instanceof ShadowRoot ? root : document).getElementById(id));
    return found.map((target) => (target ? text(target) : '')).join(' ').trim();
  }

  /** Labels by their control. A control's own list costs a walk of the document each. */
  const labels = perLook(() => Map.groupBy(roots().flatMap((root) => [...select(root, 'label')]), (l) => /** @type {HTMLLabelElement} */ (l).control));

  /** The accessible name. @param {Element} el @returns {string} */
  function label(el) {
    const given = referenced(el, 'aria-labelledby') || attr(el, 'aria-label').trim();
    if (given) return given;
    if (el instanceof HTMLInputElement && /^(submit|button|reset|image)$/.test(el.type)) {
      return (el.alt || el.value || el.title || (el.type === 'button' ? '' : el.type === 'reset' ? 'Reset' : 'Submit')).trim();
    }
    if (el instanceof HTMLInputElement || el instanceof HTMLSelectElement || el instanceof HTMLTextAreaElement) {
      return (labels().get(el) ?? []).map((l) => text(l)).join(' ').trim() || el.title.trim() || attr(el, 'placeholder').trim();
    }
    return attr(el, 'alt').trim() || text(el) || attr(el, 'title').trim();
  }

  /** The focused element, inside whatever shadow roots. @returns {Element | null} */
  function active() {
    let el = document.activeElement;
    for (let inner; el && (inner = shadowOf(el)?.activeElement); ) el = inner;
    return el;
  }

  /**
   * What `text=` finds: controls and fields by name, then any element by its own text.
   * A whole match beats a partial one, which quotes rule out. Case is ignored.
   * @param {string} wanted
   * @returns {HTMLElement[]}
   */
  function byText(wanted) {
    const quoted = /^(["'])(.*)\1$/s.exec(wanted.trim());
    const needle = (quoted ? quoted[2] : wanted).replace(/\s+/g, ' ').trim().toLowerCase();
    if (!needle) return [];
    /** @type {Map<HTMLElement, number>} */
    const ranks = new Map();
    /** @param {HTMLElement} el @param {string} name @param {number} rank */
    const offer = (el, name, rank) => {
      const have = name.toLowerCase();
      if (ranks.has(el) || !have.includes(needle) || (quoted && have !== needle)) return;
      ranks.set(el, (have === needle ? 0 : 2000) + rank + have.length);
    };
    for (const el of all(CONTROLS)) {
      offer(el, label(el), matches(el, 'div[tabindex]:not([role]),main,section') ? 1500 : 0);
      offer(el, attr(el, 'placeholder'), 0);
    }
    const firstWord = needle.split(' ')[0];
    for (const root of roots()) {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let node; (node = walker.nextNode()); ) {
        let el = node.nodeValue?.toLowerCase().includes(firstWord) ? parent(node) : null;
        while (el && (INLINE.has(tag(el)) || tag(el) === 'slot')) el = parent(el);
        if (el) offer(el, text(el, 1000), 1000);
      }
    }
    return [...ranks].sort((a, b) => a[1] - b[1]).map(([el]) => el);
  }

  /** All matches of a CSS selector or `text=Label`, visible ones first. Bad CSS throws. @param {string} selector */
  function query(selector) {
    const found = selector.startsWith('text=') ? byText(selector.slice(5)) : all(selector);
    if (found.length < 2) return found;
    const shown = new Set(found.filter(visible));
    return [...shown, ...found.filter((el) => !shown.has(el))];
  }

  return {
    adopt, shadowOf, roots, all, named, parent, children, closest, contains, inOrder, visible, drawn,
    text, label, referenced, active, query, attr, tag, matches, box, perLook,
  };
})();
