cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES C CXX)

set(MILLRACE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined or thread")
option(MILLRACE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions stay on in every build: stopping is safe, and a wrong row is not.
foreach(language C CXX)
    set(CMAKE_${language}_FLAGS_RELEASE "-O2 -g1 -flto=auto -fno-plt -fstack-protector-strong")
    set(CMAKE_${language}_FLAGS_DEBUG "-O1 -g1")
endforeach()

add_compile_definitions(_GNU_SOURCE MILLRACE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wno-missing-field-initializers
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    "$<$<BOOL:${MILLRACE_WERROR}>:-Werror>")
add_link_options(-Wl,--as-needed,-z,relro,-z,now)
if(MILLRACE_SANITIZE)
    add_compile_options(-fsanitize=${MILLRACE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${MILLRACE_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
    expat
    libcares
    libcbor
    libdeflate
    libevent_core
    libidn2
    liblz4
    libmaxminddb
    libnghttp2
    libpcre2-8
    libsodium
    libxxhash
    libzstd
    openssl
    tomlplusplus
    yaml-0.1
    zlib
)
# Loaded when first needed, by src/base/library.h.
pkg_check_modules(LOADED REQUIRED libcurl libedit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/cli/")
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC
    PkgConfig::LIBRARIES
    cctz
    csv
    http_parser
    m
    resolv
    snappy
    unistring
)

file(GLOB_RECURSE commands CONFIGURE_DEPENDS src/cli/*.c)
add_executable(millrace ${commands})
target_link_libraries(millrace PRIVATE core)

# The status page's files, as arrays of bytes.
foreach(kind css html js)
    set(asset ${CMAKE_SOURCE_DIR}/src/cli/monitor/web/page.${kind})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${asset})
    file(READ ${asset} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(CONFIGURE OUTPUT web/page_${kind}.h CONTENT "static const unsigned char page_${kind}[] = {${bytes}};\n")
endforeach()
set_property(SOURCE src/cli/monitor/page.c PROPERTY INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR}/web)

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.c)
add_executable(unit-tests EXCLUDE_FROM_ALL ${unit_tests})
target_link_libraries(unit-tests PRIVATE core cmocka)

add_executable(vrl-driver EXCLUDE_FROM_ALL bench/vrl_driver.c)
target_link_libraries(vrl-driver PRIVATE core)

find_library(LIBFUZZER clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR} HINTS /usr/lib/clang/14/lib/linux)
if(MILLRACE_SANITIZE AND LIBFUZZER)
    file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*.c)
    add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_targets} src/cli/components.c)
    target_compile_definitions(fuzz PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
    target_link_libraries(fuzz PRIVATE core ${LIBFUZZER})
    foreach(file ${fuzz_targets})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
        file(STRINGS ${file} lines REGEX "^STAND_IN\\(")
        string(REGEX MATCHALL "[a-z][a-z0-9_]+" names "${lines}")
        list(TRANSFORM names PREPEND -Wl,--wrap=)
        target_link_options(fuzz PRIVATE ${names})
    endforeach()
endif()

# Listed for clang-tidy's sake: the fault test and the Kafka benchmark compile these themselves.
add_library(fault-disk MODULE EXCLUDE_FROM_ALL tests/faults/disk.c)
add_library(lock-times MODULE EXCLUDE_FROM_ALL bench/lock_times.c)

# libchdb crashes when it is loaded beside a sanitizer's runtime, so such builds run it in a plain program of its own.
if(MILLRACE_SANITIZE)
    file(GLOB base CONFIGURE_DEPENDS src/base/*.c src/base/*.cpp)
    add_library(plain STATIC src/clickhouse/engine.c ${base})
    target_include_directories(plain PUBLIC src)
    target_compile_options(plain PUBLIC -fno-sanitize=all)
    target_link_options(plain PUBLIC -fno-sanitize=all)
    target_link_libraries(plain PUBLIC $<TARGET_PROPERTY:core,LINK_LIBRARIES>)
    add_executable(plain-engine tests/plain_engine.c)
    target_link_libraries(plain-engine PRIVATE plain)
    set_property(SOURCE src/clickhouse/embedded.c PROPERTY COMPILE_DEFINITIONS
                 ENGINE_PROGRAM="$<TARGET_FILE:plain-engine>")
    add_dependencies(core plain-engine)
endif()

include(packaging/install.cmake)
