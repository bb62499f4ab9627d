# Any image whose python3 is 3.11 and can make a virtual environment.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv /opt/fitq
COPY requirements.txt /source/
RUN /opt/fitq/bin/pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source
RUN /opt/fitq/bin/pip install --no-cache-dir --no-deps /source

FROM ${BASE}
COPY --from=build /opt/fitq /opt/fitq
RUN useradd --uid 10001 --create-home fitq
USER 10001
ENV PATH=/opt/fitq/bin:$PATH NUMBA_CACHE_DIR=/home/fitq/kernels
WORKDIR /home/fitq
# The solvers are compiled for the builder's processor. A worker on another model compiles its own as it starts.
RUN fitq compile
EXPOSE 8000
ENTRYPOINT ["fitq"]
CMD ["api", "--host", "0.0.0.0"]
