#!/usr/bin/env bash
# Node-RED, at /: a dialog drawn by script, and a token in localStorage. It sets no cookie.
. "$(dirname "$0")/app.sh"
"$root/scripts/need" node
env=$cache/node-red-$(digest "$root/test/apps/node-red/package-lock.json")
npm_env "$env" "$root/test/apps/node-red"
enter

hash=$(cd "$env" && node -p 'require("bcryptjs").hashSync(process.argv[1], 8)' "$password")
cat >settings.js <<JS
module.exports = {
  uiHost: "127.0.0.1",
  uiPort: $port,
  flowFile: "flows.json",
  credentialSecret: false,
  adminAuth: { type: "credentials", users: [{ username: "ada", password: "$hash", permissions: "*" }] },
  // Nothing reaches for the network.
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { palette: { allowInstall: false }, modules: { allowInstall: false } },
  editorTheme: { tours: false, palette: { catalogues: [] } },
};
JS
exec node "$env/node_modules/node-red/red.js" --no-telemetry --userDir "$dir" --settings "$dir/settings.js"
