#!/usr/bin/env bash
# DokuWiki, at /doku.php: a public wiki whose form is behind "Log In", beside a search box.
. "$(dirname "$0")/app.sh"
deb_libraries php-cli php-xml php-geshi php-phpseclib libphp-simplepie libjs-jquery libjs-jquery-cookie libjs-jquery-ui
deb_env "$cache/dokuwiki" dokuwiki
enter

if [ ! -e etc ]; then
  # Debian's copy expects to be installed: point its paths and links into DIR.
  cp -a "$cache/dokuwiki"/{etc,usr,var} .
  own='^/(etc|usr/share|var/lib)/dokuwiki'
  find . -type l | while read -r link; do
    if [[ $(readlink "$link") =~ $own ]]; then ln -sfn "$dir$(readlink "$link")" "$link"; fi
  done
  grep -rlE "['\"]${own#^}" --include='*.php' . | xargs sed -i -E "s#(['\"])(${own#^})#\1$dir\2#g"

  cat >etc/dokuwiki/local.php <<'PHP'
<?php
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
PHP
  echo '* @ALL 1' >var/lib/dokuwiki/acl/acl.auth.php
  # shellcheck disable=SC2016
  hash=$(php -r 'echo password_hash($argv[1], PASSWORD_BCRYPT);' "$password")
  echo "ada:$hash:Ada Example:ada@example.test:admin,user" >var/lib/dokuwiki/acl/users.auth.php
  mkdir sessions
fi
exec php -d "session.save_path=$dir/sessions" -S "127.0.0.1:$port" -t usr/share/dokuwiki
