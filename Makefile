# Tools that .ci/run or the tests install under bin/ come after those on PATH.
export PATH := $(PATH):$(CURDIR)/bin/lint/bin

.PHONY: help build demo test chaos lint generate recordings

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/evenkeel
	go build -o bin/evenkeel ./services/evenkeel

demo: build ## Scale a simulated cluster; needs only Go
	bin/evenkeel demo

test: ## Run the unit tests, then the suite on a real control plane
	go test ./...
	cd test && go test -count=1 -timeout=20m ./...

SEED ?= 1
chaos: ## Inject 200 faults into a replicated installation; SEED=N varies them
	mkdir -p bin/chaos
	cd test && go test ./chaos -count=1 -timeout=40m -v -artifacts -outputdir=$(CURDIR)/bin/chaos -args -faults=200 -lull=4 -seed=$(SEED)

lint: ## Vet and lint both modules; needs golangci-lint
	go vet ./... ./test/...
	env golangci-lint run ./... ./test/...

generate: ## Write schemas/ from pkg/events
	go generate ./...

recordings: build ## Make the recordings that the tests replay again, after a change to decisions
	bin/evenkeel demo --record services/internal/replay/testdata/demo.evk >/dev/null
	go test ./services/internal/replay -run Live -update
