# The toolchain for a CPU other than this machine's. `scripts/setup.sh cross-ARCH` has unpacked Debian's libraries for it in
# CROSS_ROOT. Libraries that are only headers come from this machine.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CROSS_ARCH CROSS_ROOT)
string(REPLACE arm64 aarch64 CMAKE_SYSTEM_PROCESSOR ${CROSS_ARCH})
string(REPLACE amd64 x86_64 CMAKE_SYSTEM_PROCESSOR ${CMAKE_SYSTEM_PROCESSOR})
set(CMAKE_CXX_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT "-isystem ${CROSS_ROOT}/usr/include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu -isystem ${CROSS_ROOT}/usr/include")
set(CMAKE_FIND_ROOT_PATH ${CROSS_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
