find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)
hotprobe_library(base profile net server ${CRYPTO_LIBRARY})
