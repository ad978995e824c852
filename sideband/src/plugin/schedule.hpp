// Merges a session's channels by time.
#pragma once

#include <memory>
#include <vector>

#include "plugin/channel.hpp"

namespace ptsb::plugin {

// A channel with nothing due and nothing put off costs an event nothing.
class Schedule {
 public:
  // After this, add() cannot fail.
  void make_room();
  // The channel rests until it is started.
  void add(std::unique_ptr<Channel> channel) noexcept;
  void start_fresh();
  // Starts a channel, or gives one that ran dry another go. Running dry does not drop it.
  void wake(Channel& channel);
  [[nodiscard]] static bool failed(const Channel& channel);

  // Takes every record up to `tsc`: prints it if there is a stream, and applies it if there is an
  // event. If that throws, the record is taken again next time.
  void advance(std::uint64_t tsc, pt_image** image, const pt_event* event, FILE* stream,
               std::uint32_t flags);
  void settle(pt_image** image, const pt_event& event);

  void clear();

 private:
  static bool goes_later(const Channel* one, const Channel* other);
  int fetch(Channel& channel);
  void enqueue(Channel& channel);
  void list_if_unsettled(Channel& channel);

  std::vector<std::unique_ptr<Channel>> channels_;
  std::vector<Channel*> fresh_, queue_, unsettled_;  // queue_ is a heap
  std::uint64_t turns_ = 0;
};

}  // namespace ptsb::plugin
