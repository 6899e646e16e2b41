version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, nolintlint, unconvert, unparam, usetesting, revive]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: indent-error-flow
        - name: error-strings
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [revive]
        text: "exported method \\w+(\\[.*\\])?\\.(String|Error|Unwrap) should"
run:
  allow-parallel-runners: true
