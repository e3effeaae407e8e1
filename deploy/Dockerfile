# From the repository's root: docker build --file deploy/Dockerfile --tag holdoutguard .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY clients/python clients/python
COPY service service
RUN python -m venv /opt/holdoutguard \
    && /opt/holdoutguard/bin/pip install --no-cache-dir --constraint constraints.txt ".[server]"

FROM python:3.11-slim-bookworm
# With no HOLDOUTGUARD_REDIS_URL, the service runs this Redis itself, in its state folder.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/holdoutguard holdoutguard \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/holdoutguard
COPY --from=build /opt/holdoutguard /opt/holdoutguard
ENV PATH=/opt/holdoutguard/bin:$PATH
ENV HOLDOUTGUARD_STATE_DIR=/var/lib/holdoutguard
USER 10001:10001
VOLUME /var/lib/holdoutguard
EXPOSE 8470
# The state folder says where the service listens. Its certificate names the outside, not loopback.
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, urllib3; url = open(os.environ['HOLDOUTGUARD_STATE_DIR'] + '/url').read(); urllib3.disable_warnings(); exit(urllib3.PoolManager(cert_reqs='NONE', timeout=10).request('GET', url + '/readyz', retries=False).status != 200)"]
ENTRYPOINT ["holdoutguard"]
CMD ["serve", "--host", "0.0.0.0"]
