// Answers the questions at the head of a test page, in the notation that those pages use.
/* global usherDom, usherDetect, usherSigns */
(question) => {
  const name = (el) => (el ? usherDom.label(el) : '');
  const forms = usherDetect.forms();
  const describe = (form) => [form.kind, ...form.fields.map((f) => `${f.el.name}=${f.role}`), '>', name(form.submit)].join(' ').trim();
  const answers = {
    forms: () => forms.map(describe).join('; '),
    first: () => describe(forms[0]),
    submit: () => forms[0].submit?.id ?? '',
    remember: () => forms[0].remember?.name ?? '',
    terms: () => forms[0].terms.map((el) => el.name).join(' '),
    purposes: () => forms[0].fields.filter((f) => f.purpose).map((f) => `${f.el.name}=${f.purpose}${f.part ? `/${f.part}` : ''}`).join(' '),
    openers: () => usherSigns.openers({ providers: ['id.acme.example'] }).map(({ el, sso }) => (sso ? 'sso:' : '') + name(el)).join(' | '),
    consent: () => name(usherSigns.consent()),
    passkey: () => name(usherSigns.passkey()),
    proceed: () => name(usherSigns.proceed({ username: 'ada@example.com', totp: true })),
    alerts: () => usherSigns.alerts().map(({ kind, text }) => `${kind}:${text}`).join(' | '),
  };
  // A live look asks everything of every page, so nothing may throw on any.
  for (const sign of Object.values(usherSigns)) sign();
  if (question.startsWith('query ')) return usherDom.query(question.slice(6)).map((el) => el.id).join(' ');
  return String((answers[question] ?? usherSigns[question])());
}
