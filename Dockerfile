FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /build/
COPY src /build/src
RUN pip install --no-cache-dir '/build[serve]' && rm -r /build

# The service writes no file, so it needs no home, no volume and no writable /tmp.
ENV MORPHSCAN_HOST=0.0.0.0 MORPHSCAN_PORT=8000 PYTHONDONTWRITEBYTECODE=1
# A number, since Kubernetes's runAsNonRoot cannot check a name.
USER 65532:65532
EXPOSE 8000

HEALTHCHECK --timeout=5s --start-period=30s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['MORPHSCAN_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["morphscan", "serve"]
