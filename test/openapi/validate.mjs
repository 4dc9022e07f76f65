// Holds docs/openapi.json to the schema that the OpenAPI Initiative publishes, and follows its references.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";

const text = readFileSync("docs/openapi.json", "utf8");
const validator = new Validator();
assert.deepEqual(await validator.validate(JSON.parse(text)), { valid: true });
assert.equal(validator.version, "3.1");

const ids = [...text.matchAll(/"operationId": "(.+)"/g)].map(([, id]) => id);
assert.equal(new Set(ids).size, ids.length, "an operationId is used twice");

for (const [from, to] of [['"in": "path"', '"in": "body"'], ["#/components/schemas/Text", "#/components/schemas/None"]]) {
  assert.equal((await new Validator().validate(JSON.parse(text.replace(from, to)))).valid, false, to);
}
