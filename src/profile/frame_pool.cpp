#include "profile/frame_pool.h"

#include "base/text.h"
#include "profile/interning.h"

namespace hotprobe::profile {

size_t FramePool::ByContent::operator()(const Frame& frame) const {
  return hash_of(frame);
}

FrameRef FramePool::intern(Frame frame) {
  for (std::string* text : {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name})
    *text = valid_utf8(*text);
  if (const auto known = frames_.find(frame); known != frames_.end()) return *known;
  bytes_ += frame.size_bytes();
  return *frames_.emplace(new PooledFrame(std::move(frame))).first;
}

void FramePool::start_chunk() {
  std::erase_if(frames_, [&](const FrameRef& frame) {
    frame->id_in_chunk.reset();
    if (frame->use_count() == 1) bytes_ -= frame->size_bytes();
    return frame->use_count() == 1;
  });
}

}  // namespace hotprobe::profile
