policies:
  default:
    hooks:
      pre_compact:
        - url: http://127.0.0.1:9100/before
          headers: &auth
            Authorization: Bearer ${HOOK_TOKEN}
      post_compact:
        - url: http://127.0.0.1:9100/after
          headers: *auth
