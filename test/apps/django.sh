#!/usr/bin/env bash
# Django's admin, at /admin/: a form with a CSRF token, and a session cookie.
. "$(dirname "$0")/app.sh"
conda_env "$cache/django-5.2" python=3.12 django=5.2
enter

python=$cache/django-5.2/env/bin/python
if [ ! -e manage.py ]; then
  "$python" -m django startproject project .
  "$python" manage.py migrate --verbosity 0
  DJANGO_SUPERUSER_PASSWORD=$password "$python" manage.py createsuperuser --noinput --username ada --email ada@example.test
fi
exec "$python" manage.py runserver --noreload "127.0.0.1:$port"
