# The image that every task of a compiled pipeline runs in.
#
#   docker build -t keras-transformer .
#   docker build -t keras-transformer:cuda --build-arg DEVICE=cuda .

# TFX's wheels need glibc 2.39 or later, and stop at Python 3.13.
FROM python:3.13-slim-trixie

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /source

COPY requirements/tfx-3.13.txt requirements.txt
RUN pip install --no-deps --requirement requirements.txt

# cpu or cuda. The CUDA libraries come as wheels; the driver comes from the node.
ARG DEVICE=cpu
RUN case "$DEVICE" in \
        cpu) ;; \
        cuda) pip install --constraint requirements.txt "tensorflow[and-cuda]==2.21.*" ;; \
        *) echo "DEVICE must be cpu or cuda, not $DEVICE." >&2; exit 1 ;; \
    esac
# Where Google's clusters mount the driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

COPY . .
# Kubeflow's launcher makes folders under /gcs, /minio or /s3 as the image's user.
RUN pip install --no-deps /source \
    && useradd --uid 1000 --create-home pipeline \
    && install --directory --owner pipeline /gcs /minio /s3

USER 1000
WORKDIR /home/pipeline
ENTRYPOINT ["keras-transformer"]
CMD ["--help"]
