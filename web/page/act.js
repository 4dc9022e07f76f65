// Gets an element ready for the mouse, and waits for a page to move. The caller sends the input itself.
// It needs dom.js, roles.js and refs.js. Each function makes one try and returns its result or a failure,
// `{reason, text}`; `until` repeats one while waiting could help.
var usherAct = (() => {
  /** @typedef {{reason: string, text: string}} Failure */
  /** @typedef {{x: number, y: number}} Point */
  const { describe } = usherRoles;

  const EVERY_CHANGE = { subtree: true, childList: true, attributes: true, characterData: true };
  /** In a sandboxed document no timer, observer or listener runs, ours included. */
  const scriptless = matchMedia('(scripting: none)').matches;
  /** Failures that may pass by themselves. */
  const PASSING = /^(no_match|not_visible|disabled|covered|moving)$/;

  /** @param {string} reason @param {Element} el @param {string} why @returns {Failure} */
  const failure = (reason, el, why) => ({ reason, text: `${describe(el)} ${why}` });

  /** The innermost element drawn at a point. @param {Point} point */
  function elementAt({ x, y }) {
    let el = document.elementFromPoint(x, y);
    for (let inner; el && (inner = usherDom.shadowOf(el)?.elementFromPoint(x, y)) && inner !== el; ) el = inner;
    return el;
  }

  /** @param {Element} el @returns {Element[]} */
  const labelsOf = (el) => (el instanceof HTMLInputElement ? [...(el.labels ?? [])] : []);

  /** Whether a press on hit is a press on el. @param {Element} el @param {Element | null} hit */
  function reaches(el, hit) {
    const control = usherDom.closest(el, 'button,a[href],[role=button],[role=link]');
    return [control ?? el, ...labelsOf(el)].some((own) => usherDom.contains(own, hit));
  }

  /** The bounds of an area of an image map. @param {HTMLAreaElement} area */
  function areaBoxes(area) {
    const image = usherRoles.imageOf(area)?.getBoundingClientRect();
    if (!image) return [];
    let coords = area.coords.split(/[\s,]+/).map(Number);
    if (coords.length === 3) coords = [coords[0] - coords[2], coords[1] - coords[2], coords[0] + coords[2], coords[1] + coords[2]];
    if (coords.length < 4) return [image];
    const [xs, ys] = [0, 1].map((axis) => coords.filter((_, i) => i % 2 === axis));
    const [x, y] = [Math.min(...xs), Math.min(...ys)];
    return [new DOMRect(image.x + x, image.y + y, Math.max(...xs) - x, Math.max(...ys) - y)];
  }

  /** The boxes that an element is drawn in, which may be its label's or its children's. @param {Element} el @returns {DOMRect[]} */
  function boxesOf(el) {
    if (el instanceof HTMLAreaElement) return areaBoxes(el);
    const own = usherDom.drawn(el) ? [...Element.prototype.getClientRects.call(el)].filter((r) => r.width > 1 && r.height > 1) : [];
    const labels = labelsOf(el).flatMap(boxesOf);
    if (own.length || labels.length || !usherDom.drawn(el)) return [...own, ...labels];
    return [...usherDom.children(el)].flatMap((child) => (child instanceof Element ? boxesOf(child) : []));
  }

  /** Points of an element that lie in the viewport, centres first. @param {Element} el @returns {Point[]} */
  function pointsOf(el) {
    const boxes = boxesOf(el).slice(0, 4).flatMap((r) => {
      const [left, top] = [Math.max(r.left, 0), Math.max(r.top, 0)];
      const [width, height] = [Math.min(r.right, innerWidth) - left, Math.min(r.bottom, innerHeight) - top];
      return width > 1 && height > 1 ? [{ left, top, width, height }] : [];
    });
    const spots = [[0.5, 0.5], [0.15, 0.5], [0.85, 0.5], [0.5, 0.15], [0.5, 0.85]];
    return spots.flatMap(([u, v]) => boxes.map((r) => ({ x: r.left + r.width * u, y: r.top + r.height * v })));
  }

  /** Whether an animation that will end is moving the element. @param {Element} el */
  function moving(el) {
    return document.getAnimations().some(({ effect, playState }) => {
      if (playState !== 'running' || !(effect instanceof KeyframeEffect) || !effect.target || effect.pseudoElement) return false;
      if (effect.getComputedTiming().endTime === Infinity || !usherDom.contains(effect.target, el)) return false;
      return effect.getKeyframes().some((frame) => Object.keys(frame).some((key) => /^(transform|translate|scale|top|left|right|bottom|margin)/.test(key)));
    });
  }

  /** @param {Element} el @param {Point} point @returns {Failure} */
  function covered(el, point) {
    const hit = elementAt(point);
    const cover = usherDom.closest(hit, 'dialog,[role=dialog],[role=alertdialog],[role=menu]') ?? hit;
    return failure('covered', el, `is covered by ${cover ? describe(cover) : 'the edge of the window'}`);
  }

  /** The element that `aim` last chose, and whether the press that followed went elsewhere. */
  let aimed = { el: /** @type {Element | null} */ (null), missed: false, pressed: false, scheme: '', stop: new AbortController() };

  /** Stops a press from reaching any other element that moves under the pointer meanwhile. @param {Element} el */
  function guard(el) {
    aimed.stop.abort();
    aimed = { el, missed: false, pressed: false, scheme: '', stop: new AbortController() };
    const mine = aimed;
    const signal = AbortSignal.any([mine.stop.signal, AbortSignal.timeout(5000)]);
    /** @param {MouseEvent} event */
    const check = (event) => {
      if (!mine.pressed) mine.missed = !reaches(el, elementAt(event));
      mine.pressed = true;
      if (!mine.missed) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    for (const type of /** @type {const} */ (['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click', 'auxclick', 'dblclick', 'contextmenu'])) {
      addEventListener(type, check, { capture: true, signal });
    }
  }

  /** Keeps the guarded press from opening an address for another program, such as `mailto:`, which would leave an error in the page's place. */
  function stay() {
    const mine = aimed;
    Reflect.get(globalThis, 'navigation')?.addEventListener('navigate', (/** @type {Event & {destination: {url: string}}} */ event) => {
      const { protocol } = new URL(event.destination.url);
      if (/^(https?|blob|data|about):$/.test(protocol)) return;
      event.preventDefault();
      mine.scheme = protocol;
    }, { signal: mine.stop.signal });
  }

  /** Ends the guard that `aim` set, and says whether the press went elsewhere and was stopped. */
  function missed() {
    aimed.stop.abort();
    return aimed.missed;
  }

  /** As `missed`, but also tells a press that never came, and gives the scheme of an address that `stay` refused. */
  function fate() {
    if (missed()) return 'missed';
    if (aimed.scheme) return aimed.scheme;
    return aimed.pressed || scriptless || aimed.el?.matches('iframe,frame,object,embed,:has(iframe)') ? 'landed' : 'lost';
  }

  /** The element that `aim` last chose. */
  const chosen = () => aimed.el;

  /**
   * Scrolls the target into view and returns a point of this frame's viewport at which a press reaches it.
   * With `press`, the target must be enabled, and the press is guarded until `missed` is called.
   * With `webOnly` as well, it cannot lead to an address for another program.
   * @param {string} target
   * @param {{press?: boolean, first?: boolean, webOnly?: boolean}} options
   * @returns {Point & {what: string, scrolled: boolean} | Failure}
   */
  function aim(target, { press, first, webOnly } = {}) {
    const el = usherRefs.find(target, first);
    if (!(el instanceof Element)) return el;
    if (!boxesOf(el).length) return failure('not_visible', el, 'is not visible');
    if (press && usherRoles.disabled(el)) return failure('disabled', el, 'is disabled');
    if (moving(el)) return failure('moving', el, 'keeps moving');
    /** @type {Point[]} */
    let points = [];
    // A bar that sticks to one edge of the window covers what is scrolled to that edge, so other places are tried.
    for (const block of /** @type {const} */ ([null, 'center', 'end', 'start'])) {
      const drawn = usherDom.visible(el) ? el : (labelsOf(el)[0] ?? usherRoles.imageOf(el) ?? el);
      if (block) Element.prototype.scrollIntoView.call(drawn, { block, inline: 'center', behavior: 'instant' });
      const now = pointsOf(el);
      const point = now.find((p) => reaches(el, elementAt(p)));
      if (point) {
        if (press) guard(el);
        else aimed.el = el;
        if (press && webOnly) stay();
        return { ...point, what: describe(el), scrolled: block !== null };
      }
      if (block === 'center' || !points.length) points = now;
    }
    Element.prototype.scrollIntoView.call(el, { block: 'center', behavior: 'instant' });
    return points.length ? covered(el, points[0]) : failure('not_visible', el, 'is outside the window, and scrolling does not bring it in');
  }

  /**
   * Carries a point in a child frame's viewport over to this frame's, if nothing here covers it.
   * @param {Element} frame
   * @param {Point} inner
   * @returns {Point | Failure}
   */
  function through(frame, inner) {
    const style = getComputedStyle(frame);
    const place = () => {
      const box = usherDom.box(frame);
      const scale = box.width / (/** @type {HTMLElement} */ (frame).offsetWidth || 1);
      return {
        x: box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + inner.x) * scale,
        y: box.top + (frame.clientTop + parseFloat(style.paddingTop) + inner.y) * scale,
      };
    };
    if (elementAt(place()) !== frame) frame.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
    if (!elementAt(place())) scrollBy({ top: place().y - innerHeight / 2, left: place().x - innerWidth / 2, behavior: 'instant' });
    return elementAt(place()) === frame ? place() : covered(frame, place());
  }

  /** Resolves when the document next changes, or after ms: style and layout can change with no event. @param {number} ms @returns {Promise<void>} */
  function stir(ms) {
    if (scriptless) return Promise.resolve();
    return new Promise((resolve) => {
      const done = () => {
        observer.disconnect();
        clearTimeout(timer);
        resolve();
      };
      // The timer keeps a page that never rests from being asked more than once a frame.
      const observer = new MutationObserver(() => {
        observer.disconnect();
        setTimeout(done, 8);
      });
      const timer = setTimeout(done, ms);
      for (const root of usherDom.roots()) observer.observe(root, EVERY_CHANGE);
    });
  }

  /**
   * Repeats attempt until it succeeds, fails for good, or ms have passed.
   * @template {object} T
   * @param {() => T | Failure} attempt
   * @param {number} ms
   * @returns {Promise<T | Failure>}
   */
  async function until(attempt, ms) {
    for (const end = performance.now() + ms; ; await stir(100)) {
      const result = attempt();
      if (result instanceof Element || !('reason' in result) || !PASSING.test(result.reason) || scriptless || performance.now() >= end) return result;
    }
  }

  /** Lets the tasks that an input has already queued run: handlers' zero timers, a form's submission, a framework's render. */
  const drain = () => (scriptless ? Promise.resolve() : new Promise((resolve) => setTimeout(resolve)));

  /** Lets frames be drawn, and then drains. A tab that draws none is not waited for long. @param {number} frames */
  async function painted(frames) {
    for (let i = 0; i < frames && !scriptless; i++) {
      await new Promise((resolve) => {
        requestAnimationFrame(resolve);
        setTimeout(resolve, 250);
      });
    }
    await drain();
  }

  let late = Promise.resolve(false);

  /** Drains, after a frame if asked, and starts to watch for a change up to the next frame. @param {boolean} frame */
  async function settle(frame) {
    await painted(Number(frame));
    let changed = false;
    const observer = new MutationObserver(() => (changed = true));
    observer.observe(document, EVERY_CHANGE);
    late = painted(1).then(() => {
      observer.disconnect();
      return changed;
    });
  }

  /** Whether the document changed between the last `settle` and the frame after it. */
  const changedLate = () => late;

  /** @type {Event | null} */
  let dragStart = null;
  addEventListener('dragstart', (event) => (dragStart = event.isTrusted ? event : dragStart), true);

  /** Whether the page has begun a native drag since the last call. */
  async function dragging() {
    await drain();
    const began = dragStart !== null && !dragStart.defaultPrevented;
    dragStart = null;
    return began;
  }

  let askedToSave = false;
  Reflect.get(globalThis, 'navigation')?.addEventListener('navigate', (/** @type {{downloadRequest: string | null}} */ event) => {
    askedToSave ||= event.downloadRequest !== null;
  });

  /** Whether the page has asked for a download since the last call. */
  function downloading() {
    const asked = askedToSave;
    askedToSave = false;
    return asked;
  }

  return { scriptless, aim, missed, fate, chosen, through, stir, until, drain, painted, settle, changedLate, downloading, dragging, failure };
})();
