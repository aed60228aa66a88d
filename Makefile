# `make test` installs the programs that the tests need, and runs every test.
LINT := bin/golangci-lint-2.15.0

.PHONY: build test test-full tools lint bench torture

build:
	CGO_ENABLED=0 go build -o bin/onceward ./cmd/onceward

test: tools
	ONCEWARD_TEST_STRICT=1 go test -race -timeout 12m ./...
	cd bench && go test ./...

# The tests of replicas, jobs and limits at their full sizes.
test-full: tools
	ONCEWARD_TEST_STRICT=1 ONCEWARD_TEST_FULL=1 go test -count=1 -v -p 1 -timeout 30m ./test/replicas ./test/jobs ./test/limits ./test/admin

torture: tools
	ONCEWARD_TEST_STRICT=1 ONCEWARD_TEST_FULL=1 go test -count=1 -v -parallel 3 -timeout 30m ./test/torture

bench: tools
	cd bench && go run .

tools:
	@scripts/install-test-tools

lint: $(LINT)
	$(LINT) run ./...
	cd bench && ../$(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv bin/golangci-lint $@
