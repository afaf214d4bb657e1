# Build from the repository's top folder: `make image`.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/evenkeel ./services/evenkeel

FROM gcr.io/distroless/static-debian12:nonroot AS base
COPY --from=build /out/evenkeel /usr/local/bin/evenkeel
USER 65532:65532
ENTRYPOINT ["evenkeel"]

# Compose runs a health check inside the container, so there it needs an HTTP client.
FROM base AS compose
COPY --from=busybox:1.37-musl /bin/busybox /usr/local/bin/wget

FROM base AS release
