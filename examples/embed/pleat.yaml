policies:
  default:
    limit: 16000
    steps:
      - current_task
      - sliding # runs if current_task leaves too much
