#pragma once

#include <variant>

#include "files/heap_report.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct HeapRequest {
  // Of a .gcdump file. An empty one is the last.
  struct Piece {
    std::string bytes;
  };
  static constexpr std::string_view kName = "heap";
  // A pause comes alone only before a failure.
  using Answer = std::variant<Reached, Piece, files::HeapReport, dotnet::heap::Pause>;

  dotnet::heap::Route route = dotnet::heap::Route::automatic;
  std::optional<uint32_t> buffer_mb;
  int64_t timeout_ns = 0;
  bool force = false;
  bool saves = false;
  std::string why;
  bool explains_largest = false;
};

Result<> serve(const Target& target, const HeapRequest& request, const Listener<HeapRequest>& answer);

}  // namespace hotprobe::reach
