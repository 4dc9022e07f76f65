#!/bin/sh
# Brings the vault in line with the mounted files, gives the agent its token, and
# serves unattended. It is safe to run at every start. Arguments go to `usher serve`.
set -eu

: "${USHER_PASSPHRASE_FILE:?must name the mounted passphrase}"
: "${SIDECAR_GRANTS:?must list the sites that the agent may use, with commas}"
sites=${SIDECAR_SITES:-/etc/usher/sites.yaml}
secrets=${SIDECAR_SECRETS:-/run/secrets}
token=${SIDECAR_TOKEN_FILE:-/run/agent/token}

# Stdout is kept for the server's first line.
{
	usher site apply "$sites"

	# A file named SITE.SLOT, such as forge.password, fills that slot.
	for file in "$secrets"/*.*; do
		[ -f "$file" ] || continue
		name=${file##*/}
		usher secret set "${name%.*}" "${name##*.}" <"$file"
	done

	# A token lasts while its file does and the grants stay the same. One that was revoked stays revoked.
	if [ ! -s "$token" ] || [ "$(cat "$token.grants" 2>/dev/null)" != "$SIDECAR_GRANTS" ]; then
		usher agent rm agent 2>/dev/null || true
		usher agent add agent --sites "$SIDECAR_GRANTS" --token-file "$token" --json >/dev/null
		chmod 640 "$token"
		echo "$SIDECAR_GRANTS" >"$token.grants"
	fi
} >&2

exec usher serve --unattended --log-format json "$@"
