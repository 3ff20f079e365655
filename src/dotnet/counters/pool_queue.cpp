#include "dotnet/counters/pool_queue.h"

#include "dotnet/counters/decoder.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::counters {
namespace {

constexpr int64_t kQueueTimeoutNs = 3 * kSecond;
constexpr int64_t kValueNs = 5 * kSecond;

}  // namespace

Result<double> read_pool_queue_length(ipc::Endpoint& endpoint, const std::function<bool()>& cancelled) {
  // A shorter interval would stay in force for every other tool that reads these counters.
  const Query query{.sources = {{std::string(kRuntimeSource), true, {"threadpool-queue-length"}}},
                    .interval_seconds = 1};
  HP_TRY(auto session, eventpipe::Session::start(endpoint, {.buffer_mb = 1, .providers = query.providers()},
                                                 Deadline::after(kQueueTimeoutNs)));
  Decoder decoder(query);
  nettrace::Reader reader(decoder);
  std::vector<Reading> readings;
  const Deadline deadline = Deadline::after(kValueNs);
  HP_CHECK(session.run([&](std::string_view bytes) { return reader.push(bytes); },
                       [&] {
                         readings = decoder.take_readings();
                         return !readings.empty() || deadline.passed() || cancelled();
                       }));
  if (readings.empty())
    return Failure(Error{.message = "its System.Runtime counters are silent", .error_number = ENODATA});
  return readings.back().value;
}

}  // namespace hotprobe::dotnet::counters
