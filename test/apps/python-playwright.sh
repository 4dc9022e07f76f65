#!/usr/bin/env bash
# Runs Python, with its Playwright, on the arguments. It is a client, not an app.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
conda_env "$cache/playwright-python-1.58" python=3.12 playwright-python=1.58
PATH=$cache/playwright-python-1.58/env/bin:$PATH exec python "$@"
