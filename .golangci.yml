version: "2"

run:
  build-tags: [apps, bench, stress]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nolintlint, rowserrcheck, unconvert, usestdlibvars]

  settings:
    errorlint: {errorf: false}
    nolintlint: {require-explanation: true, require-specific: true}

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^secret\.Value\.Use$
          msg: only the packages listed in .golangci.yml may open a secret
        - pattern: ^vault\.(New|Open)?(Local|Memory|Hosted)\w*$
          msg: the core never names a backend; use the interface

    depguard:
      rules:
        # Imports point down the layers of docs/architecture.md ...
        layer-entry:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server}/**"]
          deny:
            - {pkg: usher/internal/cli, desc: it is in a higher layer}
            - {pkg: usher/internal/server, desc: it is in a higher layer}
        layer-doors:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server,gate,tools,portal,hosted,bus}/**"]
          deny:
            - {pkg: usher/internal/gate, desc: it is in a higher layer}
            - {pkg: usher/internal/tools, desc: it is in a higher layer}
            - {pkg: usher/internal/portal, desc: it is in a higher layer}
            - {pkg: usher/internal/hosted$, desc: it is in a higher layer}
            - {pkg: usher/internal/bus, desc: it is in a higher layer}
        layer-work:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server,gate,tools,portal,hosted,bus,owner,importer,session,cleanroom,probe,view,detect,demo,hands,audio,fleet}/**"]
          deny:
            - {pkg: usher/internal/demo, desc: it is in a higher layer}
            - {pkg: usher/internal/detect, desc: it is in a higher layer}
            - {pkg: usher/internal/owner, desc: it is in a higher layer}
            - {pkg: usher/internal/importer, desc: it is in a higher layer}
            - {pkg: usher/internal/session, desc: it is in a higher layer}
            - {pkg: usher/internal/cleanroom, desc: it is in a higher layer}
            - {pkg: usher/internal/hands, desc: it is in a higher layer}
            - {pkg: usher/internal/probe, desc: it is in a higher layer}
            - {pkg: usher/internal/view, desc: it is in a higher layer}
            - {pkg: usher/internal/audio, desc: it is in a higher layer}
            - {pkg: usher/internal/fleet, desc: it is in a higher layer}
        layer-browser:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server,gate,tools,portal,hosted,bus,owner,importer,session,cleanroom,probe,view,detect,demo,hands,audio,fleet,scope,page,browser,egress}/**"]
          deny:
            - {pkg: usher/internal/scope, desc: it is in a higher layer}
            - {pkg: usher/internal/page, desc: it is in a higher layer}
            - {pkg: usher/internal/browser, desc: it is in a higher layer}
            - {pkg: usher/internal/egress, desc: it is in a higher layer}
        layer-trust:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server,gate,tools,portal,hosted,bus,owner,importer,session,cleanroom,probe,view,detect,demo,hands,audio,fleet,scope,page,browser,egress,access,vault,mail,password,site}/**"]
          deny:
            - {pkg: usher/internal/access, desc: it is in a higher layer}
            - {pkg: usher/internal/vault, desc: it is in a higher layer}
            - {pkg: usher/internal/mail, desc: it is in a higher layer}
            - {pkg: usher/internal/password, desc: it is in a higher layer}
            - {pkg: usher/internal/site, desc: it is in a higher layer}

        # ... or rightwards within one. Doors never import each other.
        right-of-cli: {files: ["**/internal/server/**", "!$test"], deny: [{pkg: usher/internal/cli, desc: imports point rightwards}]}
        right-of-owner: {files: ["**/internal/{importer,session,cleanroom,probe,view,detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/owner, desc: imports point rightwards}]}
        right-of-importer: {files: ["**/internal/{session,cleanroom,probe,view,detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/importer, desc: imports point rightwards}]}
        right-of-session: {files: ["**/internal/{cleanroom,probe,view,detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/session, desc: imports point rightwards}]}
        right-of-cleanroom: {files: ["**/internal/{probe,view,detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/cleanroom, desc: imports point rightwards}]}
        right-of-probe: {files: ["**/internal/{view,detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/probe, desc: imports point rightwards}]}
        right-of-view: {files: ["**/internal/{detect,demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/view, desc: imports point rightwards}]}
        right-of-detect: {files: ["**/internal/{demo,hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/detect, desc: imports point rightwards}]}
        right-of-demo: {files: ["**/internal/{hands,audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/demo, desc: imports point rightwards}]}
        right-of-hands: {files: ["**/internal/{audio,fleet}/**", "!$test"], deny: [{pkg: usher/internal/hands, desc: imports point rightwards}]}
        right-of-audio: {files: ["**/internal/fleet/**", "!$test"], deny: [{pkg: usher/internal/audio, desc: imports point rightwards}]}
        right-of-scope: {files: ["**/internal/{page,browser,egress}/**", "!$test"], deny: [{pkg: usher/internal/scope, desc: imports point rightwards}]}
        right-of-page: {files: ["**/internal/{browser,egress}/**", "!$test"], deny: [{pkg: usher/internal/page, desc: imports point rightwards}]}
        right-of-browser: {files: ["**/internal/egress/**", "!$test"], deny: [{pkg: usher/internal/browser, desc: imports point rightwards}]}
        right-of-access: {files: ["**/internal/{vault,mail,password,site}/**", "!$test"], deny: [{pkg: usher/internal/access, desc: imports point rightwards}]}
        right-of-vault: {files: ["**/internal/{mail,password,site}/**", "!$test"], deny: [{pkg: usher/internal/vault, desc: imports point rightwards}]}
        right-of-mail: {files: ["**/internal/{password,site}/**", "!$test"], deny: [{pkg: usher/internal/mail, desc: imports point rightwards}]}
        right-of-password: {files: ["**/internal/site/**", "!$test"], deny: [{pkg: usher/internal/password, desc: imports point rightwards}]}
        right-of-store: {files: ["**/internal/{hostedapi,cdp,seal,secret}/**", "!$test"], deny: [{pkg: usher/internal/store, desc: imports point rightwards}]}
        right-of-hostedapi: {files: ["**/internal/{cdp,seal,secret}/**", "!$test"], deny: [{pkg: usher/internal/hostedapi, desc: imports point rightwards}]}
        right-of-cdp: {files: ["**/internal/{seal,secret}/**", "!$test"], deny: [{pkg: usher/internal/cdp, desc: imports point rightwards}]}
        right-of-seal: {files: ["**/internal/secret/**", "!$test"], deny: [{pkg: usher/internal/seal, desc: imports point rightwards}]}
        door-gate: {files: ["**/internal/{tools,portal,hosted,bus}/**", "!$test"], deny: [{pkg: usher/internal/gate, desc: server hands one door what it needs of another}]}
        door-tools: {files: ["**/internal/{gate,portal,hosted,bus}/**", "!$test"], deny: [{pkg: usher/internal/tools, desc: server hands one door what it needs of another}]}
        door-portal: {files: ["**/internal/{gate,tools,hosted,bus}/**", "!$test"], deny: [{pkg: usher/internal/portal, desc: server hands one door what it needs of another}]}
        door-hosted: {files: ["**/internal/{gate,tools,portal,bus}/**", "!$test"], deny: [{pkg: usher/internal/hosted$, desc: server hands one door what it needs of another}]}
        door-bus: {files: ["**/internal/{gate,tools,portal,hosted}/**", "!$test"], deny: [{pkg: usher/internal/bus, desc: server hands one door what it needs of another}]}

        backends:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,server,vault,owner/ownertest}/**"]
          deny:
            - {pkg: usher/internal/vault/local, desc: the core never names a backend}
            - {pkg: usher/internal/vault/hosted, desc: the core never names a backend}
        shipped:
          files: ["**/{cmd,internal,web}/**", "!$test"]
          deny:
            - {pkg: usher/test, desc: test code does not ship}

  exclusions:
    presets: [std-error-handling]
    rules:
      # Who may open a secret, and why.
      - {linters: [forbidigo], text: open a secret, path: ^internal/secret/} # defines it
      - {linters: [forbidigo], text: open a secret, path: ^internal/seal/} # derives keys and encrypts
      - {linters: [forbidigo], text: open a secret, path: ^internal/vault/} # stores it and computes one-time codes
      - {linters: [forbidigo], text: open a secret, path: ^internal/cleanroom/} # types it
      - {linters: [forbidigo], text: open a secret, path: ^internal/session/} # injects API keys
      - {linters: [forbidigo], text: open a secret, path: ^internal/hosted/bridge} # sends it to a paired bridge
      - {linters: [forbidigo], text: open a secret, path: ^internal/mail/} # signs in to the mailbox
      - {linters: [forbidigo], text: open a secret, path: ^internal/importer/clawfile} # derives the key of a 1Claw vault
      - {linters: [forbidigo], text: open a secret, path: ^internal/control/} # hands the passphrase to the server
      - {linters: [forbidigo], path: _test\.go$|^test/|^bench/}

      - {linters: [forbidigo], text: names a backend, path: ^internal/(cli|server)/}
