// A trace, plain or in an archive, all the way to the views.
#include <cstdlib>
#include <tuple>

#include "analysis/summary.h"
#include "dotnet/events/catalog.h"
#include "dotnet/import/importer.h"
#include "dotnet/nettrace/payload.h"
#include "support/runtime_tables.h"

using namespace hotprobe;

namespace {

struct FieldReader : dotnet::nettrace::Handler {
  void on_event(const dotnet::nettrace::Event& event) override {
    std::ignore = decode_payload(dotnet::events::described(*event.type, 8).fields, event.payload);
  }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file = dotnet::import::TraceFile::in_memory({reinterpret_cast<const char*>(data), size});
  if (!file) return 0;
  FieldReader fields;
  const bool readable = file->read(fields).has_value();
  analysis::Summary summary(testing::frame_rules(), {.each_collection = true});
  const Result<> imported =
      dotnet::import::import_nettrace(*file, [&](const profile::Recording& chunk) -> Result<> {
        summary.add(chunk);
        return {};
      });
  if (imported && !readable) std::abort();
  std::ignore = summary.findings();
  return 0;
}
