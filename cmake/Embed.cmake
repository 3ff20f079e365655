# Writes OUTPUT, a C++ file whose FUNCTION returns the bytes of INPUT.
file(READ ${INPUT} hex HEX)
file(SIZE ${INPUT} size)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace hotprobe::embedded {
std::string_view ${FUNCTION}() { return {\"${escaped}\", ${size}}; }
}
")
