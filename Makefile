# Each target installs what it lacks, and says so first. docs/testing.md describes them.

export PATH := $(CURDIR)/.tools/bin:$(CURDIR)/node_modules/.bin:$(PATH)
export CGO_ENABLED := 0
# Property tests draw the same cases on every run; 0 draws new ones.
export RAPID_SEED ?= 1

# PKG narrows test and lint-go to some packages; ARGS goes to the command that the target runs.
PKG ?= ./...
FUZZTIME ?= 20s

.PHONY: build demo dist test-install test race stress test-apps lint lint-go lint-js cross bench mutate score fuzz

build:
	go build -trimpath -o bin/usher ./cmd/usher

demo: build
	@scripts/need chromium
	bin/usher demo

# Much of a test is waiting, so more packages run at once than a small machine has cores.
test:
	@scripts/need chromium clients postgres pass=pass keepassxc-cli=keepassxc gpg=gnupg
	go test -p 4 -timeout 30m $(ARGS) $(PKG)

# The race detector needs cgo. Without the setting, each command would sleep for a second as it exits.
race:
	@scripts/need chromium clients postgres gcc=gcc pass=pass keepassxc-cli=keepassxc gpg=gnupg
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -p 1 -timeout 1h $(ARGS) $(PKG)

stress:
	@scripts/need chromium clients
	@cd test/stress && go test -tags stress -timeout 2h -v $(ARGS)

test-apps:
	@scripts/need chromium clients
	@test/apps/install
	go test -timeout 30m -count=1 -tags apps $(ARGS) ./test/apps/...

lint: lint-go lint-js

lint-go:
	@scripts/need golangci-lint
	.tools/bin/golangci-lint run $(ARGS) $(PKG)

lint-js:
	@scripts/need clients
	node_modules/.bin/eslint --max-warnings 0 .
	node_modules/.bin/tsc -p tsconfig.json

cross:
	GOOS=windows go build ./...
	GOOS=darwin go build ./...

# PLATFORMS narrows dist to some of linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64.
dist:
	@scripts/dist $(PLATFORMS)

test-install:
	@scripts/need chromium
	@scripts/test-install

bench:
	@scripts/need chromium clients
	@test/apps/install
	@cd bench && go test -tags bench -timeout 2h $(ARGS)

mutate:
	@scripts/need chromium clients
	scripts/mutate $(ARGS)

fuzz:
	scripts/fuzz $(FUZZTIME) $(PKG)

# FORMS is a folder of labelled pages; docs/detection.md says where to get them.
FORMS ?= forms

score: build
	@scripts/need chromium
	@go run ./test/score $(ARGS) bin/usher $(FORMS)
