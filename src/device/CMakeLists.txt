find_library(PUGIXML_LIBRARY NAMES libpugixml.a pugixml REQUIRED)
hotprobe_library(base dotnet_ipc ${PUGIXML_LIBRARY})
