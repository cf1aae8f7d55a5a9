FROM node:22-bookworm-slim AS build
WORKDIR /opt/waybill
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/waybill/dist/bin/waybill.cjs /usr/local/bin/waybill \
  && install -d -m 700 -o node -g node /var/lib/waybill /var/lib/waybill.checkpoints
COPY --from=build /opt/waybill/package.json /opt/waybill/package.json
COPY --from=build /opt/waybill/node_modules /opt/waybill/node_modules
COPY --from=build /opt/waybill/dist /opt/waybill/dist
USER node
ENV WAYBILL_HOME=/var/lib/waybill
# The second shows when an old copy of the first has been put back.
VOLUME /var/lib/waybill /var/lib/waybill.checkpoints
EXPOSE 7420
# Git leaves orphans, which Node as the first process would not reap.
ENTRYPOINT ["tini", "--", "waybill"]
# This refuses to start without TLS. The compose file says why it can do without.
CMD ["serve", "--host", "0.0.0.0"]
