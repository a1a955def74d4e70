FROM python:3.11.14-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/stallwatch && /opt/stallwatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.14-slim-bookworm
COPY --from=build /opt/stallwatch /opt/stallwatch
# A new volume takes its owner from the folder that it is mounted on. The compose file writes to it as nobody.
RUN useradd --create-home --uid 10001 stallwatch && install -d -o 65534 /etc/opt/stallwatch
USER 10001
WORKDIR /home/stallwatch
ENV PATH=/opt/stallwatch/bin:$PATH PYTHONUNBUFFERED=1
EXPOSE 7447
ENTRYPOINT ["stallwatch"]
CMD ["watch", "--host", "0.0.0.0"]
