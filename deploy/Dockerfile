# docker build -f deploy/Dockerfile -t fermata .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && deploy/rootfs.sh target/release/fermata /rootfs

# `image.sh` puts a folder in the place of this stage, and so pulls nothing.
FROM scratch AS rootfs
COPY --from=build /rootfs /

FROM scratch
COPY --from=rootfs / /
COPY --from=rootfs --chown=65532:65532 /var/empty /data
COPY --from=rootfs --chown=65532:65532 /var/empty /tmp
USER 65532:65532
WORKDIR /data
ENV PATH=/usr/bin
EXPOSE 7700 7701
ENTRYPOINT ["fermata"]
CMD ["node"]
