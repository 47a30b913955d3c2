# What `cmake --install` lays out, and how `cpack` wraps that in a Debian package.

set(MILLRACE_CHDB "" CACHE FILEPATH "The libchdb.so to install with the program")

install(TARGETS millrace DESTINATION bin)
if(EXISTS "${MILLRACE_CHDB}")
    install(FILES ${MILLRACE_CHDB} DESTINATION lib/millrace)
endif()

install(CODE "execute_process(COMMAND \"$<TARGET_FILE:millrace>\" manual COMMAND gzip -9n
                              OUTPUT_FILE \"${CMAKE_BINARY_DIR}/millrace.1.gz\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${CMAKE_BINARY_DIR}/millrace.1.gz DESTINATION share/man/man1)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions RENAME millrace)
install(FILES packaging/completion.zsh DESTINATION share/zsh/vendor-completions RENAME _millrace)
install(FILES packaging/completion.fish DESTINATION share/fish/vendor_completions.d RENAME millrace.fish)
install(FILES README.md ARCHITECTURE.md CHANGELOG.md LICENSE DESTINATION share/doc/millrace)
install(DIRECTORY docs examples DESTINATION share/doc/millrace)

# Only the package has these, which name fixed paths.
install(FILES packaging/millrace.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES packaging/millrace.yaml DESTINATION /etc/millrace COMPONENT service EXCLUDE_FROM_ALL)
install(FILES packaging/copyright DESTINATION share/doc/millrace COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The millrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gets telemetry into ClickHouse")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "millrace collects logs and metrics, changes them, and stores them in a
ClickHouse server or in the ClickHouse that this package holds. It runs the
configs of Vector, gnmic, DataStream and Platon, and imports Graphite history.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL Unspecified service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Libraries that are loaded on first use are not seen by dpkg-shlibdeps.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libcurl4, libedit2, passwd, publicsuffix, tzdata, uap-core")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS librdkafka1)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS packaging/debian/*)
include(CPack)
