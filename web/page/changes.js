// Tells usher when the document changes, so that it waits on the page and not on a clock.
var usherChanges = (() => {
  let armed = false;
  const changed = () => {
    if (!armed) return;
    armed = false;
    Reflect.get(globalThis, 'usherNotify')?.(''); // a binding that usher adds to its own world
  };
  const observer = new MutationObserver(changed);
  /** @type {WeakSet<Node>} */
  const observed = new WeakSet();

  /**
   * Reports the next change, once: a page that animates costs one message a look.
   * @param {Iterable<Document | ShadowRoot>} roots
   */
  function arm(roots) {
    observer.takeRecords();
    armed = true;
    for (const root of roots) {
      if (observed.has(root)) continue;
      observed.add(root);
      observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
      // These change what is visible without touching the tree.
      for (const type of ['transitionend', 'animationend', 'toggle', 'load', 'input']) {
        root.addEventListener(type, changed, true);
      }
    }
  }

  return { arm };
})();
