FROM debian:12
COPY packages.sh /tmp/
SHELL ["/bin/bash", "-c"]
RUN source /tmp/packages.sh && \
    install_missing "${build_packages[@]}" "${format_packages[@]}" "${download_packages[@]}" \
      ccache dataset-fashion-mnist gdb git graphviz libopenmpi-dev opencv-data openmpi-bin time
