#!/usr/bin/env bash
# Deluge's web interface, at /: an Ext JS window that asks only for a password.
# It has no daemon to talk to, so it opens no connection of its own.
. "$(dirname "$0")/app.sh"
deb_libraries deluge-common python3-mako
deb_env "$cache/deluge" deluge-common deluge-web
enter

salt=pepper
hash=$(printf %s "$salt$password" | sha1sum | cut -d' ' -f1)
echo '{"file": 2, "format": 1}{"pwd_salt": "'$salt'", "pwd_sha1": "'"$hash"'", "first_login": false}' >web.conf
echo '{"file": 3, "format": 1}{"hosts": []}' >hostlist.conf
export PYTHONPATH=$cache/deluge/usr/lib/python3/dist-packages
exec /usr/bin/python3 "$cache/deluge/usr/bin/deluge-web" --do-not-daemonize --config "$dir" --interface 127.0.0.1 --port "$port"
