name: main2main
description: Finds what vLLM breaks in a plugin, rewrites what is mechanical, and keeps one pull request current.
branding:
  icon: git-pull-request
  color: green

inputs:
  command:
    description: "`bot`, `check` or `audit`."
    default: bot
  arguments:
    description: Further arguments, one a line. Settings can also stand in `[tool.main2main]`.
    default: ""
  token:
    description: For `bot`. With the workflow's own token, the pull request does not start CI by itself.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # An environment of its own leaves the job's Python, which `--verify` runs, as it is.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.15"
        update-environment: false
    - name: Install main2main
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/main2main"
        "$RUNNER_TEMP/main2main/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Run main2main
      shell: bash
      env:
        MAIN2MAIN_COMMAND: ${{ inputs.command }}
        MAIN2MAIN_ARGUMENTS: ${{ inputs.arguments }}
        MAIN2MAIN_TOKEN: ${{ inputs.command == 'bot' && inputs.token || '' }}
      run: |
        arguments=("$MAIN2MAIN_COMMAND")
        if [ "$MAIN2MAIN_COMMAND" = bot ]; then arguments+=(--forge-url "$GITHUB_SERVER_URL"); fi
        while read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$MAIN2MAIN_ARGUMENTS"
        exec "$RUNNER_TEMP/main2main/bin/main2main" "${arguments[@]}"
