version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    lll: {line-length: 140}
    depguard:
      rules:
        pkg:
          files: ["**/pkg/**"]
          deny:
            - {pkg: evenkeel.dev/evenkeel/services, desc: pkg is what the services build on}
            - {pkg: k8s.io, desc: a subscriber must not need Kubernetes}
        services:
          list-mode: lax
          files: ["**/services/**", "!**/services/evenkeel/**", "!$test"]
          allow:
            - evenkeel.dev/evenkeel/services/internal
            - evenkeel.dev/evenkeel/services/actuator/internal
          deny:
            - {pkg: evenkeel.dev/evenkeel/services, desc: services meet only in the log; share code in services/internal}
        pure:
          list-mode: lax
          files:
            - "**/services/internal/decide/**"
            - "!$test"
          deny:
            - {pkg: context, desc: decisions do no I/O}
            - {pkg: crypto/rand, desc: decisions must replay}
            - {pkg: log, desc: decisions carry their reasons as data}
            - {pkg: net, desc: decisions do no I/O}
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: syscall, desc: decisions do no I/O}
            - {pkg: github.com/nats-io, desc: decisions do no I/O}
            - {pkg: k8s.io/client-go, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/pkg/bus, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/services/internal/kube, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/services/internal/provider, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/services/internal/service, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/services/internal/present, desc: decisions do no I/O}
            - {pkg: evenkeel.dev/evenkeel/services/internal/simulate, desc: decisions do no I/O}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTicker|NewTimer|Local)$
          msg: decisions take the time as an argument
        - pattern: ^(fmt\.Print.*|print|println)$
          msg: decisions do no I/O
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: services/internal/decide/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [evenkeel.dev/evenkeel]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
