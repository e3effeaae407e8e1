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
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz')"]
ENTRYPOINT ["holdoutguard"]
CMD ["serve", "--host", "0.0.0.0"]
