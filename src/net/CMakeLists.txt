find_library(SSL_LIBRARY libssl.a REQUIRED)
find_library(URL_LIBRARY libboost_url.a REQUIRED)
hotprobe_library(base ${URL_LIBRARY} ${SSL_LIBRARY} ${CRYPTO_LIBRARY} ${CMAKE_DL_LIBS})
