// The Node half of a benchmark: operations that Go asks for by name, a line each.
import { createInterface } from "node:readline";

/** Returns how many milliseconds work took. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Answers until stdin closes. Each operation returns the milliseconds that count. */
export async function serve(operations) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, args] = JSON.parse(line);
    console.log(await operations[name](args));
  }
}
