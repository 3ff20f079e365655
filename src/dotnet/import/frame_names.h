// .NET methods as other tools spell them, as the frames that hotprobe's own recordings have.
#pragma once

#include "profile/recording.h"

namespace hotprobe::dotnet::import {

// TraceEvent's "Shop!Shop.Orders.Total(int32)". Without a module it is taken as it is.
profile::Frame trace_event_frame(std::string_view name);

// A perf map's "instance int32 [Shop] Shop.Orders::Total(int32)[OptimizedTier1]"; none for any other text.
std::optional<profile::Frame> perf_map_frame(std::string_view symbol);

}  // namespace hotprobe::dotnet::import
