# A fork's pull request can restore the cache, and the ledger contains unpublished findings. It is
# therefore encrypted with a secret that forks do not receive.
: "${<secret>:?Add it to the Actions secrets.}"
state="$RUNNER_TEMP/upkeep-state" archive="$RUNNER_TEMP/upkeep-cache/ledger.sealed"
run_cipher() { openssl enc -aes-256-cbc -pbkdf2 -pass env:<secret> "$@"; }
save_ledger() { cd "$state" && tar -cz ledger.sqlite* outbox | run_cipher -out ledger.tmp && mv ledger.tmp "$archive"; }
mkdir -p "$state/outbox" "$(dirname "$archive")"
if [ -e "$archive" ] && ! run_cipher -d -in "$archive" | tar -xzC "$state"; then
  echo "::warning::The cached ledger was encrypted with another <secret>, so this run starts a new one."
fi
trap save_ledger EXIT
