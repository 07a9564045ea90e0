#!/usr/bin/env bash
# Exports a made-up chat archive, and looks one conversation up in it.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf build/demo && mkdir -p build/demo && cd build/demo
export PATH="$PWD/../bin:$PATH"

run() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

python ../../examples/messages.py >messages.csv
run "esker export messages.csv --to messages --time sent_at --sort conversation"
run "esker inspect messages"
run "esker scan messages --where \"conversation = 'c-01234'\" --columns sent_at,author,text"
run "esker scan messages --where \"conversation = 'c-01234'\" --count --json"
printf '\nThe lookup read those bytes of the %s in the table.\n' \
  "$(find messages/data -type f -printf '%s\n' | awk '{ sum += $1 } END { print sum }')"
