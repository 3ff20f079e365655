// The frames that sources have named. One lives as long as something refers to it, so a long capture of a
// program that keeps making new code does not grow.
#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <unordered_set>

#include "profile/recording.h"

namespace hotprobe::profile {

struct PooledFrame : Frame, boost::intrusive_ref_counter<PooledFrame, boost::thread_unsafe_counter> {
  explicit PooledFrame(Frame frame) : Frame(std::move(frame)) {}
  mutable std::optional<FrameId> id_in_chunk;
};

// Equal frames of one pool have equal references. Unlike a FrameId, it stays valid from chunk to chunk.
using FrameRef = boost::intrusive_ptr<const PooledFrame>;

class FramePool {
 public:
  FrameRef intern(Frame frame);
  // Frees the frames that nothing refers to, and forgets the ids of the others.
  void start_chunk();

  size_t bytes() const { return bytes_; }

 private:
  struct ByContent {
    using is_transparent = void;
    size_t operator()(const Frame& frame) const;
    size_t operator()(const FrameRef& frame) const { return (*this)(*frame); }
    bool operator()(const Frame& a, const FrameRef& b) const { return a == *b; }
    bool operator()(const FrameRef& a, const FrameRef& b) const { return a == b; }
  };

  std::unordered_set<FrameRef, ByContent, ByContent> frames_;
  size_t bytes_ = 0;
};

}  // namespace hotprobe::profile
