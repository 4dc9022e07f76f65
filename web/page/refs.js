// Gives elements refs that last as long as they do, and finds the element that a target names.
// A target is a ref, CSS, `text=Label`, an XPath, or a role and a name: `button "Save"`, `role=button[name="Save"]`.
// Playwright's getBy… locators are read too, and `>>` narrows one selector by the next.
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

  /** The best match, and any that a reader could not tell from it and that may do something else. @param {Element[]} matches best first */
  function alikeBest([best, ...rest]) {
    if (!best) return [];
    const looks = usherRoles.describe(best);
    const href = usherDom.attr(best, 'href');
    const alike = rest.filter((el) => usherRoles.describe(el) === looks && !el.contains(best) && !best.contains(el));
    return [best, ...alike.filter((el) => href.length < 2 || usherDom.attr(el, 'href') !== href)];
  }

  /** @param {string} selector */
  const byText = (selector) => alikeBest(usherDom.query(selector));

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
    [/^".*"$/s, (m) => byText(`text=${m[0]}`)],
    [/^getBy(?:Text|Label|Placeholder|AltText|Title)\((["'])(.*?)\1(?:,(.*))?\)$/s, (m) => byText(/exact:\s*true/.test(m[3]) ? `text="${m[2]}"` : `text=${m[2]}`)],
    [/^getByTestId\((["'])(.*)\1\)$/s, (m) => usherDom.all(`[data-testid="${CSS.escape(m[2])}"]`)],
    [/^locator\((["'])(.*)\1\)$/s, (m) => select(m[2])],
    [/^(?:xpath=|(?=\(?\/))(.+)$/s, (m) => byXPath(m[1])],
    [/^([a-z]+) (".*")$/s, (m) => byRole(m[1], JSON.parse(m[2]))],
    [/^role=([a-z]+)(?:\[name=(["'])(.*)\2[is]?\])?$/s, (m) => byRole(m[1], m[3])],
    [/^getByRole\(["']([a-z]+)["'](?:,\s*\{\s*name:\s*(["'])(.*?)\2.*)?\)$/s, (m) => byRole(m[1], m[3])],
    [/^(.+):(?:has-)?text\((["'])(.*)\2\)$/s, (m) => usherDom.all(m[1]).filter((el) => usherDom.text(el, 5000).toLowerCase().includes(m[3].toLowerCase()))],
    [/^(?:css=)?(.*)$/s, (m) => usherDom.all(m[1])],
  ];

  /** @param {string} selector @returns {Element[]} */
  function select(selector) {
    const [, outer, inner] = /^(?!text=)((?:[^"']|"[^"]*"|'[^']*')+) >> (.+)$/s.exec(selector) ?? [];
    if (outer) {
      const within = select(outer.trim());
      const nth = /^nth=(-?\d+)$/.exec(inner);
      if (nth) return within.slice(Number(nth[1])).slice(0, 1);
      const all = inner.startsWith('text=') ? usherDom.query(inner) : select(inner);
      const inside = all.filter((el) => within.some((box) => usherDom.contains(box, el)));
      return inner.startsWith('text=') ? alikeBest(inside) : inside;
    }
    const [form, find] = SELECTORS.find(([pattern]) => pattern.test(selector)) ?? SELECTORS[0];
    return find(form.exec(selector) ?? []);
  }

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
      found = select(target.trim());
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
