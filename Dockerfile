# One image for all six services: `serve SERVICE` picks one.
FROM python:3.14-slim-bookworm AS base
# LightGBM's wheel links to the system's OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
ENV HF_HOME=/opt/huggingface
ENV ALPHALODE_QLIB_DIRECTORY=/opt/alphalode/qlib

FROM base AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/alphalode UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# `--build-arg EXTRAS="--extra qlib"` adds Qlib's backtest, and 1 GB.
ARG EXTRAS=""
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project $EXTRAS
COPY . .
RUN uv sync --frozen --no-dev --no-editable $EXTRAS
RUN case "$EXTRAS" in *qlib*) UV_PYTHON_DOWNLOADS=automatic UV_PYTHON_INSTALL_DIR=/opt/alphalode/pythons \
    /opt/alphalode/bin/alphalode install-qlib ;; esac
# The embedding model travels in the image, so that no service needs the internet or a writable hub cache.
RUN /opt/alphalode/bin/python -c "from alphalode_llm import embeddings; embeddings.load_embedder(embeddings.DEFAULT_EMBEDDING_MODEL)" \
    && chmod -R a+rX /opt/huggingface

FROM base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent alphalode \
    && install -d -o alphalode -g alphalode /var/lib/alphalode
COPY --from=build /opt/huggingface /opt/huggingface
COPY --from=build /opt/alphalode /opt/alphalode
# Kernels are compiled for the CPU that runs them, so they are cached on the volume and not in the image.
ENV PATH=/opt/alphalode/bin:$PATH
ENV ALPHALODE_HOME=/var/lib/alphalode
ENV NUMBA_CACHE_DIR=/var/lib/alphalode/cache/kernels
ENV HF_HUB_OFFLINE=1
USER 10001:10001
ENTRYPOINT ["alphalode"]
CMD ["--help"]
