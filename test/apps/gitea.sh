#!/usr/bin/env bash
# Gitea, at /user/login: a form and a session cookie, with TOTP, passkeys, sign-up and API tokens.
# APP_URL is its address, if a proxy stands in front. With SMTP_PORT, sign-ups are
# confirmed by mail through that port on loopback.
. "$(dirname "$0")/app.sh"
conda_env "$cache/gitea-1.25" gitea=1.25 git
enter

mail=$([ -n "${SMTP_PORT:-}" ] && echo true || echo false)
cat >app.ini <<INI
WORK_PATH = $dir
; CI runs as root, and no other user could reach root's cache.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = ${APP_URL:-http://127.0.0.1:$port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = $dir/gitea.db
[session]
PROVIDER = file
PROVIDER_CONFIG = $dir/sessions
[security]
INSTALL_LOCK = true
[service]
REGISTER_EMAIL_CONFIRM = $mail
[mailer]
ENABLED = $mail
PROTOCOL = smtp
SMTP_ADDR = 127.0.0.1
SMTP_PORT = ${SMTP_PORT:-}
FROM = gitea@forge.test
[openid]
ENABLE_OPENID_SIGNIN = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
INI

export PATH=$cache/gitea-1.25/env/bin:$PATH USER=${USER:-$(id -un)}
gitea=(gitea --work-path "$dir" --config "$dir/app.ini")
if [ ! -e gitea.db ]; then
  "${gitea[@]}" migrate
  "${gitea[@]}" admin user create --admin --username ada --password "$password" --email ada@example.test --must-change-password=false
fi
exec "${gitea[@]}" web
