# The versions that docs/clients.md reports.
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - openai=2.29.0
  - anthropic=1.4.0
  - nodejs=22
  - llama.cpp=9222=cpu*
  - gguf=0.17.1
  - numpy
  - ruff=0.16
  - mypy=2.3
  - biome=2.4
