FROM python:3.11-slim-bookworm

# Open3D and the RealSense library load these even with no screen and no camera.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libegl1 libgl1 libgomp1 libusb-1.0-0 libx11-6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home traycast \
    && install -d -o traycast -g traycast -m 700 /backups

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /src

# The CPU build comes first, or pip would fetch gigabytes of CUDA.
COPY constraints.txt .
RUN pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch

COPY . .
RUN pip install --constraint constraints.txt .

USER 10001
WORKDIR /home/traycast
EXPOSE 8000
CMD ["traycast", "serve", "--host", "0.0.0.0"]
