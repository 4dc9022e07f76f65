// Runs a client's features one by one, and prints each one's failure, or "".
export const input = JSON.parse(process.env.INPUT);
export const url = process.env.CDP_URL;
export const patience = 60_000;

const failures = {};

export async function feature(name, check) {
  let timer;
  const late = new Promise((_, reject) => (timer = setTimeout(reject, patience, new Error("it did not finish"))));
  failures[name] = await Promise.race([check(), late]).then(
    () => "",
    (error) => String(error?.stack ?? error),
  );
  clearTimeout(timer);
}

export function report() {
  process.stdout.write(`${JSON.stringify(failures)}\n`, () => process.exit(0));
}

/** Sends a request to the agent's folder. */
export function files(name, init) {
  const headers = { Authorization: `Bearer ${process.env.USHER_TOKEN}` };
  return fetch(`${process.env.USHER_URL}/v1/files/${encodeURIComponent(name)}`, { ...init, headers });
}

/** Resolves with the argument of the next such event. */
export const next = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));
