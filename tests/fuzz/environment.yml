# libFuzzer comes only with Clang. `make fuzz` installs this apart from ../../environment.yml.
name: esker-clang
channels:
  - conda-forge
dependencies:
  - clangxx=22
  - compiler-rt=22
  - libstdcxx-devel_linux-64=14
  - llvm-tools=22
  - libgcc-devel_linux-64=14
