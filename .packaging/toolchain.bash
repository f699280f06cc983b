# shellcheck shell=bash
# Builds for glibc 2.28 and the headers of Linux 4.18, with conda-forge's compiler and libraries.

# Usage: install_packages FOLDER PACKAGE...
install_packages() {
  micromamba create -y --override-channels -c conda-forge -p "$@" >/dev/null
}

# Usage: make_toolchain FOLDER PACKAGE...
# The packages must include gcc_impl_linux-64 and gxx_impl_linux-64.
make_toolchain() {
  if [ "$(uname -m)" != x86_64 ] || ! command -v micromamba >/dev/null; then
    echo "This needs x86-64, and micromamba in PATH." >&2
    exit 1
  fi
  .ci/packages build
  [ -e "$1/ready" ] ||
    install_packages "$1" sysroot_linux-64=2.28 glib json-glib elfutils xxhash pkg-config \
      bzip2 expat liblzma-devel zlib zstd "${@:2}"

  # conda-forge has neither Zydis nor libpfm4. Debian 12's need nothing newer than glibc 2.14.
  ln -sf -t "$1/include" /usr/include/{Zydis,Zycore,perfmon}
  ln -sf -t "$1/lib" /usr/lib/x86_64-linux-gnu/lib{Zydis,pfm}.so*
  touch "$1/ready"
}

# Usage: configure_with TOOLCHAIN BUILD OPTION...
configure_with() {
  local verb=setup
  [ ! -e "$2/build.ninja" ] || verb=configure
  export PKG_CONFIG=$1/bin/pkg-config PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$1/lib/pkgconfig
  CC="$(command -v ccache || true) $1/bin/x86_64-conda-linux-gnu-gcc" meson $verb "${@:2}" \
    -Dc_args="${CFLAGS-} -isystem $1/include" -Dc_link_args="-L$1/lib -Wl,-rpath,$1/lib" >&2
}
