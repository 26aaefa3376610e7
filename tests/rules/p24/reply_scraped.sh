#!/bin/sh
claude -p "Is this safe?" | grep -q yes  #! reply-scraped
claude -p "Is this safe?" --output-format json | jq -e .result
ollama list | grep llama
