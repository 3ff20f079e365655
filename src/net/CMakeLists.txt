find_library(SSL_LIBRARY libssl.a REQUIRED)
find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)
hotprobe_library(base ${SSL_LIBRARY} ${CRYPTO_LIBRARY} ${CMAKE_DL_LIBS})
