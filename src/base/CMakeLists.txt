find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)
hotprobe_library(${CRYPTO_LIBRARY} ${CMAKE_DL_LIBS})
