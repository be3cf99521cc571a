version: "2"
run:
  build-tags: [servers]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: indent-error-flow
        - name: unused-parameter
    # Imports point one way. docs/architecture.md has the diagram.
    depguard:
      rules:
        # These may import only each other, so that they know no format even through their imports.
        no-format-at-all:
          files:
            - "**/internal/{table,parquet,rewrite,text,parallel,jobs,version}/**"
            - "**/internal/store/{address,storekit,tempname,traits}/**"
            - "**/storage/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/maintainer/maintainer/internal/table
            - github.com/maintainer/maintainer/internal/parquet
            - github.com/maintainer/maintainer/internal/rewrite
            - github.com/maintainer/maintainer/internal/text
            - github.com/maintainer/maintainer/internal/parallel
            - github.com/maintainer/maintainer/internal/version
            - github.com/maintainer/maintainer/internal/store/address
            - github.com/maintainer/maintainer/internal/store/storekit
            - github.com/maintainer/maintainer/internal/store/tempname
            - github.com/maintainer/maintainer/internal/store/traits
            - github.com/maintainer/maintainer/storage$
          deny:
            - {pkg: github.com/maintainer/maintainer/, desc: this package must know no table format even through its imports}
        schedule-knows-no-format:
          files: ["**/internal/{schedule,observe}/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/delta, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/conflict, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/vacuum, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/checkpoint, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/internal/deltalog, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/internal/iceberg, desc: go through internal/schedule/format}
            - {pkg: github.com/maintainer/maintainer/internal/formats, desc: go through internal/schedule/format}
        # The rest of iceberg-go would double the binary, and its compaction can bring deleted rows back.
        only-the-root-of-iceberg-go:
          list-mode: lax
          allow: [github.com/apache/iceberg-go/puffin] # It needs nothing but the root.
          deny:
            - {pkg: github.com/apache/iceberg-go/, desc: use only its root package}
        storage-knows-no-tables:
          files: ["**/storage/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/delta, desc: a store knows no tables}
            - {pkg: github.com/maintainer/maintainer/internal/table, desc: a store knows no tables}
        below-conflict:
          files: ["**/storage/**", "**/delta/*.go", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/conflict, desc: imports point down}
        below-jobs:
          files: ["**/storage/**", "**/delta/*.go", "**/conflict/*.go", "**/policies/*.go", "**/internal/{deltalog,iceberg}/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/planner, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/compact, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/zorder, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/vacuum, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/checkpoint, desc: imports point down}
        below-schedule:
          files: ["!**/internal/{cli,operate,schedule,formats,testutil}/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/internal/schedule, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/internal/operate, desc: imports point down}
            - {pkg: github.com/maintainer/maintainer/internal/formats, desc: imports point down}
        formats-do-not-schedule:
          files: ["**/internal/formats/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/internal/schedule/pass, desc: a format offers chores and does not run them}
            - {pkg: github.com/maintainer/maintainer/internal/schedule/lake, desc: a format offers chores and does not run them}
            - {pkg: github.com/maintainer/maintainer/internal/schedule/serve, desc: a format offers chores and does not run them}
        below-commands:
          files: ["!**/cmd/**", "!**/bench/profiled/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/internal/cli, desc: imports point down}
        test-helpers:
          files: ["!**/internal/testutil/**", "!$test"]
          deny:
            - {pkg: github.com/maintainer/maintainer/internal/testutil, desc: it is for tests}
        planner:
          files: ["**/planner/*.go", "!$test"]
          deny:
            - {pkg: context, desc: the planner does no I/O}
            - {pkg: os, desc: the planner does no I/O}
formatters:
  enable: [gofmt]
