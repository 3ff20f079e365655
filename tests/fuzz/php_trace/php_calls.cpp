#include <cstdlib>

#include "base/text.h"
#include "php/trace/decoder.h"
#include "php/trace/values.h"
#include "support/calls.h"
#include "support/php_records.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  namespace records = testing::php_records;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const std::string text = php::trace::render_values(bytes); printable(text) != text) std::abort();

  profile::CallNames names;
  testing::CallLog log;
  KnownSecrets secrets;
  php::trace::Decoder decoder({}, records::kSession, 0, names, log, secrets);
  decoder.feed(records::begin() + records::define(0, "Cart", "total") + records::enter(0, 1));
  if (php::trace::size_of_whole_records(bytes, SIZE_MAX).value_or(0) > size) std::abort();
  decoder.feed(bytes);
  decoder.finish({});
  secrets.add_from(bytes, size % 2 == 0);
  if (const std::string text = php::trace::render_masked(bytes, secrets); printable(text) != text)
    std::abort();
  if (!log.sound) std::abort();
  return 0;
}
