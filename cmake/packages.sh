# shellcheck shell=bash
# The Debian and Ubuntu packages that a build needs, and how the scripts install what is missing.

# shellcheck disable=SC2034 # Used by the scripts that source this file.
build_packages=(
  g++ cmake ninja-build pkgconf
  libboost-context-dev libcli11-dev libexif-dev libfmt-dev libhwy-dev libpng-dev libstb-dev
  nlohmann-json3-dev zlib1g-dev doctest-dev libbenchmark-dev libcsv-dev libpugixml-dev
  libdw-dev libjpeg-dev liblcms2-dev libprotozero-dev libutf8proc-dev libwebp-dev
  fonts-dejavu-core libfribidi-dev
)

# shellcheck disable=SC2034
format_packages=(libheif-dev libtiff-dev)

# Any of libcurl's three TLS flavours will do, and installing one would remove another.
# shellcheck disable=SC2034
download_packages=(ca-certificates libarchive-dev libssl-dev)
if ! pkg-config --exists libcurl 2>/dev/null; then download_packages+=(libcurl4-openssl-dev); fi

# Not just any conda environment, but one that can build Fovea.
in_conda() { [[ -n ${CONDA_PREFIX-} && -d $CONDA_PREFIX/include/hwy ]]; }

install_missing() {
  if [[ -n ${FOVEA_NO_INSTALL-} ]] || in_conda || ! command -v apt-get >/dev/null; then return 0; fi
  local package missing=() as_root=()
  local installed
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing missing packages: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: that needs root, and there is no sudo; have them installed, or use conda as docs/install.md says"
      return 1
    fi
    echo "That needs root, so it goes through sudo."
    as_root=(sudo)
  fi
  # One unreachable source should not stop it: the packages may well be in the others.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Since Debian 13 and Ubuntu 24.04, libheif's decoders are packages that it only suggests.
install_heif_decoders() {
  local related
  related=$(dpkg-query -W -f '${Depends} ${Recommends} ${Suggests}' libheif1 2>/dev/null || true)
  if [[ $related == *libheif-plugin-* ]]; then
    install_missing libheif-plugin-libde265 libheif-plugin-dav1d
  fi
}
