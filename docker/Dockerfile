# From the checkout's root: docker build -f docker/Dockerfile -t rl-platform .
# Run it with --shm-size=2g or more, for Ray's object store.

# Numba's cache holds only for the kind of CPU that it compiled for, so name one that any node is.
FROM python:3.11-slim-bookworm AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES="" EXTRAS=box2d,onnx,citylearn,serve
FROM python:3.11-slim-bookworm AS arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES="" EXTRAS=onnx,citylearn,serve
FROM $TARGETARCH

# KubeRay's probes use wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 rlp \
    && install -d -o rlp -g rlp /results

WORKDIR /opt/rl-platform
COPY pyproject.toml constraints.txt README.md LICENSE ./
# A layer of its own, as it is most of the image and seldom changes.
RUN pip install --no-cache-dir --constraint constraints.txt torch
COPY rl_platform rl_platform
COPY envs envs
RUN pip install --no-cache-dir --constraint constraints.txt --editable ".[$EXTRAS]" \
    && pip install --no-cache-dir --constraint constraints.txt --no-deps citylearn
COPY experiments experiments

USER 1000:1000
ENV HOME=/home/rlp \
    RLP_RESULTS=/results \
    NUMBA_CACHE_DIR=/home/rlp/.cache/numba \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_JOB_STOP_WAIT_TIME_S=60
# Ray would take 30% of the memory for its object store, and put it on disk if /dev/shm is smaller.
ENV RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=2000000000
# Without this file a head node asks cloud metadata services where it runs.
# The short run leaves the compiled kernels in the image, so that no new node compiles them.
RUN echo 'provider: {type: local}' > "$HOME/ray_bootstrap_config.yaml" \
    && rlp train apex-rail --actors 0 --steps 200000 evaluation.episodes=2 --out /tmp/warm-up \
    && rm -r /tmp/warm-up

CMD ["python", "experiments/apex_rail.py"]
