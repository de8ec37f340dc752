policies:
  default:
    steps:
      - webhook: {url: "http://127.0.0.1:9101/compact", timeout: 10s}
      - sliding # runs if the webhook fails or leaves too much
