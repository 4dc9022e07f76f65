// Gives elements refs that last as long as they do, and finds the element that a target names.
// A target is a ref, CSS, `text=Label`, an XPath, or a role and a name: `button "Save"`, `role=button[name="Save"]`.
var usherRefs = (() => {
  /** @typedef {{reason: string, text: string}} Failure */

  /** It outlives a second injection. @type {{prefix: string, next: number, of: WeakMap<Element, string>, to: Map<string, WeakRef<Element>>}} */
  const refs = Reflect.get(globalThis, 'usherRefTable') ?? { prefix: '', next: 1, of: new WeakMap(), to: new Map() };
  Reflect.set(globalThis, 'usherRefTable', refs);

  /**
   * Sets how new refs look, and returns the next number. A caller that passes on the number from
   * the previous document makes that document's refs stale, where they would else name other elements.
   */
  function number(prefix = refs.prefix, first = 1) {
    refs.prefix = prefix;
    return (refs.next = Math.max(refs.next, first));
  }

  /** @param {Element} el */
  function refOf(el) {
    let ref = refs.of.get(el);
    if (!ref) {
      refs.of.set(el, (ref = `${refs.prefix}e${refs.next++}`));
      refs.to.set(ref, new WeakRef(el));
    }
    return ref;
  }

  /** @param {string} path */
  function byXPath(path) {
    const found = document.evaluate(path, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, i) => found.snapshotItem(i)).filter((n) => n instanceof Element);
  }

  /** The best match, and any that a reader could not tell from it and that may do something else. @param {string} selector */
  function byText(selector) {
    const [best, ...rest] = usherDom.query(selector);
    if (!best) return [];
    const looks = usherRoles.describe(best);
    const href = usherDom.attr(best, 'href');
    const alike = rest.filter((el) => usherRoles.describe(el) === looks && !el.contains(best) && !best.contains(el));
    return [best, ...alike.filter((el) => href.length < 2 || usherDom.attr(el, 'href') !== href)];
  }

  /** Whole names win over partial ones. @param {string} role @param {string} name */
  function byRole(role, name = '') {
    const wanted = name.toLowerCase();
    const named = usherDom.all('*').filter((el) => usherRoles.role(el) === role).map((el) => ({ el, name: usherDom.label(el).toLowerCase() }));
    const whole = named.filter((n) => wanted && n.name === wanted);
    return (whole.length ? whole : named.filter((n) => n.name.includes(wanted))).map((n) => n.el);
  }

  /** @type {[RegExp, (match: string[]) => Element[]][]} */
  const SELECTORS = [
    [/^text=.*$/s, (m) => byText(m[0])],
    [/^(?:xpath=|(?=\(?\/))(.+)$/s, (m) => byXPath(m[1])],
    [/^([a-z]+) (".*")$/s, (m) => byRole(m[1], JSON.parse(m[2]))],
    [/^role=([a-z]+)(?:\[name=(["'])(.*)\2[is]?\])?$/s, (m) => byRole(m[1], m[3])],
    [/^getByRole\(["']([a-z]+)["'](?:,\s*\{\s*name:\s*(["'])(.*?)\2.*)?\)$/s, (m) => byRole(m[1], m[3])],
    [/^(.+):has-text\((["'])(.*)\2\)$/s, (m) => usherDom.all(m[1]).filter((el) => usherDom.text(el, 5000).toLowerCase().includes(m[3].toLowerCase()))],
    [/^(?:css=)?(.*)$/s, (m) => usherDom.all(m[1])],
  ];

  /**
   * The one element that target names. Of several, the only visible one is meant; `first` settles for the first of those.
   * @param {string} target
   * @returns {Element | Failure}
   */
  function find(target, first = false) {
    const ref = /^[[@]?(?:ref=)?((?:f\d+)?e\d+)\]?$/.exec(target.trim())?.[1];
    if (ref) {
      const el = refs.to.get(ref)?.deref();
      return el && usherDom.closest(el, ':root') ? el : { reason: 'stale_ref', text: `${ref} is not on the page any more; take a new snapshot` };
    }
    let found;
    try {
      const [form, select] = SELECTORS.find(([pattern]) => pattern.test(target.trim())) ?? SELECTORS[0];
      found = select(form.exec(target.trim()) ?? []);
    } catch {
      return { reason: 'bad_selector', text: `${target} is neither a ref, CSS, text=Label, an XPath nor role "name"` };
    }
    if (!found.length) return { reason: 'no_match', text: `nothing matches ${target}` };
    const shown = found.length > 1 ? found.filter(usherDom.visible) : found;
    if (shown.length < 2 || first) return shown[0] ?? found[0];
    const some = shown.slice(0, 5).map((el) => usherRoles.describe(el) + (refs.of.has(el) ? ` [${refs.of.get(el)}]` : '')).join(', ');
    return { reason: 'ambiguous', text: `${shown.length} elements match ${target} (${some}); use a ref or a narrower selector` };
  }

  return { number, refOf, find };
})();
