- id: main2main-audit
  name: main2main audit
  description: Fails if the plugin uses something that the pinned vLLM, or the supported release, does not have.
  entry: main2main audit
  language: python
  files: (\.py|(^|/)pyproject\.toml|(^|/)vllm_commit\.txt|\.commit)$
  pass_filenames: false
