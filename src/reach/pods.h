// Requests to pods. Each is sent to hotprobe on the pod's node, which serves it as for a local process.
#pragma once

#include "kube/hosts.h"
#include "reach/flight.h"

namespace hotprobe::reach {

struct Pods {
  kube::Kubectl kubectl;
  kube::Selection selection;
  kube::HostOptions hosts;
  std::string process;  // which one, in a container with several

  bool is_several() const { return selection.target.kind != kube::Target::Kind::pod; }
};

// Each of its chunks holds all the pods. Fails if none can be sampled.
Result<std::unique_ptr<Sampling>> sample_pods(const Pods& pods, const SampleRequest& request);

// Until all of those flights are over. Several threads may do so at once.
Result<> fly_on_pods(const Pods& pods, std::span<const kube::Pod> chosen, const FlightRequest& request,
                     const Listener<FlightRequest>& listener);

// The node's end, over standard input and output.
Result<> serve_client(runtime::Drivers drivers, int protocol);

}  // namespace hotprobe::reach
