#include "device/link.h"
#include "device/route_ends.h"

namespace hotprobe::device {
namespace {

class RouteLink : public dotnet::ipc::Endpoint {
 public:
  RouteLink(RoutePlan plan, FarEnd far) : plan_(std::move(plan)), far_(std::move(far)) {}
  ~RouteLink() override { far_.side->settle(); }

  Result<> await_runtime(int64_t timeout_ns, const Observer& observer) {
    const std::string ports = "DOTNET_DiagnosticPorts=" + far_.diagnostic_ports(plan_, false);
    observer.step(fmt::format("Waiting at {} for an app with {}", far_.address, ports));
    for (const Deadline deadline = Deadline::after(timeout_ns);; sleep_ns(kTickNs)) {
      const Result<Advertisement> found = far_.side->identify(Deadline::after(5 * kSecond));
      if (found) {
        runtime_ = *found;
        return {};
      }
      if (observer.cancelled()) return fail("stopped before an app had answered");
      if (deadline.passed()) return fail_with_fix(found.error().message, "start the app with " + ports);
    }
  }

  Result<Fd> connect(Deadline deadline) override {
    for (;;) {
      Result<RuntimeConnection> connection = far_.side->connect(runtime_);
      if (connection) {
        lease_ = connection->lease;
        return std::move(connection->socket);
      }
      if (connection.error().error_number != EAGAIN) return Failure(connection.error());
      if (deadline.passed()) return explain(Error{.error_number = ETIMEDOUT});
    }
  }

  std::string name() const override { return "the app at " + far_.address; }
  std::string why_lost() override { return far_.why_lost(plan_); }

 private:
  RoutePlan plan_;
  FarEnd far_;
  Advertisement runtime_;
  std::shared_ptr<void> lease_;
};

}  // namespace

Result<Link> link_by_route(const RoutePlan& plan, int64_t timeout_ns, const Observer& observer) {
  HP_TRY(FarEnd far, FarEnd::open(plan, observer));
  auto link = std::make_shared<RouteLink>(plan, std::move(far));
  HP_CHECK(link->await_runtime(timeout_ns, observer));
  return link;
}

}  // namespace hotprobe::device
