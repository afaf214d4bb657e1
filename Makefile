# Tools that .ci/run or the tests install under bin/ come after those on PATH.
export PATH := $(PATH):$(CURDIR)/bin/lint/bin:$(CURDIR)/bin/helm/bin

# The property tests draw from this seed; 0 picks a new one each time.
export RAPID_SEED ?= 1

.PHONY: help build demo test soak soak-virtual soak-cluster chaos lint generate recordings image dist check-dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/evenkeel, and bin/kubectl-evenkeel for kubectl to find
	go build -o bin/evenkeel ./services/evenkeel
	ln -sf evenkeel bin/kubectl-evenkeel

demo: ## Scale a simulated cluster; needs only Go, and builds without the clouds' SDKs
	go build -tags nocloud -o bin/evenkeel ./services/evenkeel
	bin/evenkeel demo

test: ## Run the unit tests, then the suites on a real control plane and on Cluster API's controllers
	go test ./...
	cd test && go test -count=1 -timeout=20m ./...
	cd test/capi && GOWORK=off go test -count=1 -timeout=15m ./...

soak: ## Run the long checks on fresh seeds; each prints the seed that fails
	$(MAKE) --jobs=2 --keep-going soak-virtual soak-cluster

# These need only processor time. They give way to soak-cluster, which mostly waits, but must not be kept waiting.
VIRTUAL := RAPID_SEED=0 GOGC=400 nice -n 19 go test -count=1 -timeout=60m
FAULTS := $(VIRTUAL) ./services/evenkeel/internal/faults -v -artifacts -outputdir=$(CURDIR)/bin/faults

soak-virtual: ## Run the half of soak that is on virtual time, with its 10,000 faults
	mkdir -p bin/faults
	$(FAULTS) -faults=10000 -seed=$$(date +%s)000
	$(FAULTS) -faults=2000 -runs=2 -seed=$$(date +%s)000
	$(VIRTUAL) ./services/internal/decide/plan -rapid.checks=3000 -whole-week
	$(VIRTUAL) ./services/internal/decide/plan/optimum -first-seed=$$(date +%s)00000 -seeds=20000

soak-cluster: ## Run the half of soak that is on real control planes
	cd test && go test ./pipeline -count=1 -timeout=60m -run AllBoundOnFewNodes -args -every-count
	cd test/kueue && export GOWORK=off && go mod tidy -diff && go vet . && go test -count=1 -timeout=15m .
	cd test && go test ./clouds -count=1 -timeout=20m -run '/^aws' -args -also-aws
	mkdir -p bin/chaos
	cd test && for provider in aws externalgrpc; do go test ./chaos -count=1 -timeout=20m -artifacts -outputdir=$(CURDIR)/bin/chaos -args -partitions -provider=$$provider -seed=$$(date +%s) || exit; done

SEED ?= 1
PROVIDER ?= clusterapi
chaos: ## Inject 200 faults into a replicated installation; SEED=N varies them, and PROVIDER may be aws or externalgrpc
	mkdir -p bin/chaos
	cd test && go test ./chaos -count=1 -timeout=60m -v -artifacts -outputdir=$(CURDIR)/bin/chaos -args -partitions -faults=200 -cause-faults=60 -lull=4 -seed=$(SEED) -provider=$(PROVIDER)

lint: ## Vet and lint all three modules; needs golangci-lint
	go mod tidy -diff
	cd test && go mod tidy -diff
	go vet ./... ./test/...
	go vet -tags nocloud ./services/evenkeel
	env golangci-lint run ./... ./test/...
	cd test/capi && export GOWORK=off && go mod tidy -diff && go vet ./... && golangci-lint run ./...

generate: ## Write schemas/, docs/flags.md and the watcher's RBAC rules from the code
	go generate ./...

recordings: build ## Make the recordings that the tests replay again, after a change to decisions
	bin/evenkeel demo --record services/evenkeel/internal/replay/testdata/demo.evk >/dev/null
	go test ./services/evenkeel/internal/replay -run Live -update

CHART := deploy/helm/evenkeel
VERSION := $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
IMAGE ?= evenkeel:$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

image: ## Build the image; IMAGE names it, and IMAGE_FLAGS go to docker buildx
	docker buildx build --file deploy/Dockerfile --build-arg VERSION=v$(VERSION) --tag $(IMAGE) $(or $(IMAGE_FLAGS),--load) .

dist: ## Build archives for PLATFORMS, the chart and checksums in dist/; needs helm
	rm -rf dist
	env helm package $(CHART) --destination dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w -X main.version=v$(VERSION)' -o dist/evenkeel ./services/evenkeel; \
		tar -czf dist/evenkeel_$(VERSION)_$${os}_$$arch.tar.gz -C dist evenkeel; \
		rm dist/evenkeel; \
	done
	cd dist && shasum -a 256 evenkeel* >checksums.txt

check-dist: PLATFORMS = $(shell go env GOOS)/$(shell go env GOARCH)
check-dist: dist ## Run this platform's archive, and an install from a clone, outside the checkout
	test/ship/dist.sh
