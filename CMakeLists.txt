cmake_minimum_required(VERSION 3.18...3.31)
project(streamtok LANGUAGES NONE)

# The kernel is optional: without it the package runs on its Python stages and says so.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER OR WIN32)
  message(WARNING "The kernel needs GCC or Clang on a POSIX system: installing without it")
  return()
endif()
enable_language(CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS streamtok/kernel/*.cpp)
# STABLE_ABI takes effect from Python 3.12 on, where `wheel.py-api` adds the component above.
nanobind_add_module(_native STABLE_ABI NOMINSIZE ${sources})
target_compile_features(_native PRIVATE cxx_std_17)
target_include_directories(_native PRIVATE streamtok/kernel)
target_compile_options(_native PRIVATE -Wall -Wextra)

option(STREAMTOK_SANITIZE "Build the kernel with ASan and UBSan" OFF)
if(STREAMTOK_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_native PRIVATE ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(_native PRIVATE ${sanitizers})
  # The binding has no hot loop, and optimizing its templates would take half of the build's time.
  list(FILTER sources INCLUDE REGEX "/kernel/binding/")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
endif()

install(TARGETS _native LIBRARY DESTINATION streamtok/kernel)
