# From the top of the checkout:
#   rattler-build build --recipe .packaging/conda --output-dir build/conda -c conda-forge
package:
  name: parspan
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    # conda-forge has neither Zydis nor libpfm4.
    - meson setup conda-build --prefix "$PREFIX" --buildtype plain -Dzydis=disabled -Dlibpfm=disabled
    - ninja -C conda-build -j "$CPU_COUNT" install
    # What is loaded into a profiled program must not find this environment's libraries.
    - for guest in "$PREFIX"/lib/parspan/*; do patchelf --set-rpath '$ORIGIN' "$guest"; done
  dynamic_linking:
    binary_relocation: [bin/parspan]

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - glib
    - meson
    - patchelf
    - pkg-config
  host:
    - bzip2
    - elfutils
    - expat
    - glib
    - json-glib
    - liblzma-devel
    - llvm-openmp
    - xxhash
    - zlib
    - zstd
  run:
    - liblapacke
  # These are there for their headers, or for other packages' pkg-config files.
  ignore_run_exports:
    from_package: [bzip2, expat, liblzma-devel, llvm-openmp, xxhash, zlib, zstd]

tests:
  - script:
      - parspan --version
      - parspan doctor

about:
  summary: Work-span profiler for OpenMP and oneTBB programs
  license: MIT
  license_file: LICENSE
