ARG GO_IMAGE=docker.io/library/golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/pleat ./cmd/proxy \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/pleat /usr/local/bin/pleat
COPY --from=build --chown=65532:65532 /out/data /data
COPY LICENSE /
USER 65532:65532
WORKDIR /data
VOLUME /data
# Admin stays on the container's loopback. To reach it, set PLEAT_ADMIN=:8485 and PLEAT_ADMIN_TOKEN.
ENV PLEAT_LISTEN=:8484 PLEAT_STORE=/data/pleat.db
EXPOSE 8484
ENTRYPOINT ["/usr/local/bin/pleat"]
