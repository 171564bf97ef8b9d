# One image for Dagster's services, the code location, run pods, Ray pods and Kubeflow tasks.
# Build it in the repository's root: docker build -f deploy/Dockerfile -t dpk-assets:0.1.0 .
ARG EXTRAS=k8s,s3,kuberay,kfp
ARG PYTHON=3.11

# The full image has the compiler that KenLM needs.
FROM python:${PYTHON}-bookworm AS build
ARG EXTRAS
RUN pip install uv && python -m venv /opt/dpk
ENV VIRTUAL_ENV=/opt/dpk UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY . .
RUN uv pip install --constraint constraints.txt ".[${EXTRAS}]"

FROM python:${PYTHON}-slim-bookworm
ARG EXTRAS
# KubeRay's probes call wget, tini reaps the workers of a stopped run, and Spark needs Java.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini wget \
       $(echo "$EXTRAS" | grep -q spark && echo openjdk-17-jre-headless procps) \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/dpk /opt/dpk

# Kernels, locks and models are cached in the home folder, so any user id may write to it.
# Ray asks cloud metadata addresses where it is, unless it finds ray_bootstrap_config.yaml there.
RUN useradd --uid 10001 --gid 0 --home-dir /home/dpk dpk \
    && install -d -m 1777 /home/dpk /home/dpk/.cache \
    && echo '{}' > /home/dpk/ray_bootstrap_config.yaml
# KubeRay starts Ray in a login shell, which resets PATH.
RUN echo 'export PATH=/opt/dpk/bin:$PATH' > /etc/profile.d/dpk.sh
# XDG_CACHE_HOME keeps the caches, the Hub's too, in that folder where a platform sets another HOME.
ENV PATH=/opt/dpk/bin:$PATH \
    HOME=/home/dpk \
    XDG_CACHE_HOME=/home/dpk/.cache \
    USER=dpk \
    PYTHONUNBUFFERED=1 \
    DAGSTER_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0
USER 10001
WORKDIR /home/dpk

EXPOSE 4000
ENTRYPOINT ["tini", "--"]
CMD ["dagster", "api", "grpc", "--host", "0.0.0.0", "--port", "4000", "--module-name", "dpk_assets.location", "--attribute", "defs"]
