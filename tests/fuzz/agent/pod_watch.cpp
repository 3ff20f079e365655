#include "agent/plan.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::agent;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  PodTable table;
  std::ignore = table.replace(input);
  std::ignore = WatchStream(table).feed(input);
  // So that the fuzzer need not find the frame of an event before it reaches the fields of a pod.
  for (const char* start : {R"({"metadata":{"resourceVersion":"1","uid":"u",)",
                            R"({"metadata":{"resourceVersion":"1","uid":"u"},)"})
    std::ignore =
        table.apply(std::string(R"({"type":"ADDED","object":)") + start + std::string(input) + "}}");
  if (const Pod* pod = table.find("u", "c")) make_plan({}, {.container_id = "c"}, {*pod});
  status_message(input);
  image_tag(input);
  guess_workload(input);
  return 0;
}
