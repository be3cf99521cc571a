# docker build --build-arg VERSION=1.2.3 --tag maintainer:1.2.3 .
# `go run -C release .` makes the same image without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=0.0.0-dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /rootfs/maintainer \
      -ldflags "-s -w -X github.com/maintainer/maintainer/internal/version.number=$VERSION" \
      ./cmd/maintainer
# The time zones are inside the binary.
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /rootfs/etc/ssl/certs/ca-certificates.crt && \
    install -d -m 1777 /rootfs/tmp

FROM scratch
COPY --from=build /rootfs/ /
USER 65532:65532
ENTRYPOINT ["/maintainer"]
