# An example config for Pleat. Every key is optional; docs/configuration.md lists them all.
#
#   pleat check --config config.example.yaml
#   pleat --config config.example.yaml

# The first route that matches serves the request. If none does, the reply is a 404.
routes:
  # Base URL http://127.0.0.1:8484/support/v1. The prefix is removed before forwarding.
  - name: support
    match:
      path_prefix: /support
      # headers: {X-Team: help}
    upstream: https://api.openai.com/v1
    policy: thrifty

  # Base URL http://127.0.0.1:8484/anthropic.
  - name: anthropic
    match: {path_prefix: /anthropic}
    upstream: https://api.anthropic.com

  # Base URL http://127.0.0.1:8484/local/v1.
  - name: local
    match: {path_prefix: /local}
    upstream: http://127.0.0.1:11434/v1
    policy: no-summaries

  # Base URL http://127.0.0.1:8484/v1. Other models get a 404, so that a key for
  # another provider is not sent here by mistake.
  - name: openai
    match: {model: "gpt-*"}
    upstream: https://api.openai.com/v1

policies:
  # Serves the routes that name no policy. These are the defaults.
  default:
    trigger: 0.75 # start a fold here: a share, a token count, or "always"
    target: 0.4 # and fold down to here
    auto: true # false: fold only when asked
    shadow: false # true: report what would happen, and change nothing
    recall: true # quote folded passages when the user asks about them
    steps: # run in order until the history is under the target
      - prune_tool_results
      - summarize

  thrifty:
    limit: 60000 # the most input tokens to send; without it, the model's window
    # tenant_header: X-Tenant # set by a trusted gateway, for credentials that rotate
    steps:
      - prune_tool_results:
          keep_recent: 5
          max_size: 4096 # bytes
          exclude: [read_skill]
      - summarize:
          model: gpt-5-mini
          instructions: Keep order numbers.
          # upstream: https://openrouter.ai/api/v1
          # api_key: ${SUMMARY_API_KEY}
      # - webhook: {url: "http://127.0.0.1:9101/compact", timeout: 30s}
      - sliding: {keep: 20}
    # hooks:
    #   pre_compact:
    #     - url: http://127.0.0.1:9100/before
    #       headers: {Authorization: "Bearer ${HOOK_TOKEN}"}
    #   post_compact:
    #     - url: http://127.0.0.1:9100/after

  no-summaries:
    steps: [prune_tool_results, sliding]

# Windows of models that Pleat does not know, or knows wrongly.
models:
  "my-finetune*": {window: 32768, max_output: 4096}

# These are the defaults.
limits:
  body_bytes: 128MiB
  buffer_bytes: 1GiB
  tenant_buffer_bytes: 512MiB
  summaries: 64
  tenant_summaries: 16
  body_timeout: 1m
  connect_timeout: 10s
  reply_timeout: 15m
  idle_timeout: 10m
