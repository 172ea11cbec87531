ask() {
  curl -sS "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' \
    -d "{\"model\": \"scripted\", \"temperature\": 0, \"messages\": [{\"role\": \"user\", \"content\": \"$1\"}]}" |
    sed 's/.*"content": *"\([^"]*\)".*/\1/'
}
for job in "$@"; do
  ask "Carry out these steps:\\n$(ask "Plan this job: $job" | cut -c1-110)"
done
