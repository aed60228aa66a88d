FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags='-s -w' -o /out/onceward ./cmd/onceward
RUN mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/onceward /usr/local/bin/onceward
# A volume mounted here, for ONCEWARD_STORE=file:/data, takes this owner.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# No default store: with a file each, replicas would each run the same key.
ENV ONCEWARD_STORE=""
ENV ONCEWARD_LISTEN=":8080"
ENV ONCEWARD_ADMIN_LISTEN=":9090"
EXPOSE 8080 9090
ENTRYPOINT ["/usr/local/bin/onceward"]
CMD ["proxy"]
