version: "2"

linters:
  enable: [bodyclose, errorlint, misspell, revive, unconvert]
  settings:
    errorlint:
      errorf: false # A cause is left unwrapped where its code must not become the error's.
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [errorlint]
