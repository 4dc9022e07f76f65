// Finds where a signed-in page lets its user add a passkey.
var usherEnrol = (() => {
  const { fold, says } = usherWords;

  /** How near a link may lead to it, by its words or its address. */
  const NEARNESS = [/ (passkeys?|webauthn|fido|security keys?) /, / (security|2fa|mfa|two factor|sign in methods?) /, / (settings|preferences|account|profile) /];

  /** Addresses on this origin that are worth a look, nearest first. Closed menus count. */
  function links() {
    const found = usherDom.all('a[href]').flatMap((el) => {
      const to = new URL(/** @type {HTMLAnchorElement} */ (el).href);
      const words = fold(`${usherDom.label(el)} ${to.pathname.split('/').slice(-2).join(' ')}`);
      const rank = NEARNESS.findIndex((pattern) => pattern.test(words));
      return rank < 0 || to.origin !== location.origin || says(words, 'logout', 'destructive') ? [] : [{ url: to.origin + to.pathname, rank }];
    });
    return found.sort((a, b) => a.rank - b.rank);
  }

  /** The button that makes a passkey, and the box for its name if there is one. */
  function button() {
    const makes = usherButtons.within(document).find(({ el, shown, coded }) =>
      (says(shown, 'passkey') || says(coded, 'passkey')) && / (add|create|register|enrol+|new|set ?up) /.test(shown + coded) &&
      !says(shown, 'destructive') && usherDom.visible(el));
    if (!makes) return null;
    let name;
    for (let at = usherDom.parent(makes.el), depth = 0; at && depth < 2 && !name; at = usherDom.parent(at), depth++) {
      name = usherDom.all('input[type=text],input:not([type])', at).find(usherDom.visible);
    }
    return { button: usherLook.control(makes.el), name: usherLook.control(name) };
  }

  return { links, button };
})();
