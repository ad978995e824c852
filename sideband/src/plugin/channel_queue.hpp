// Owns a session's channels, and applies their records in the order of their times.
#pragma once

#include <memory>
#include <vector>

#include "plugin/channel.hpp"

namespace ptsb::plugin {

// An event does no work for a channel that has no record due and nothing deferred.
class ChannelQueue {
 public:
  // Allocates for one more channel, so that add() cannot fail.
  void make_room();
  // The channel does nothing until start_new() or wake().
  void add(std::unique_ptr<Channel> channel) noexcept;
  // Fetches the first record of each new channel, and drops those for which that fails.
  void start_new();
  // Starts one channel, or fetches again from one that had run out of records. Unlike start_new(),
  // it keeps a channel that has no record yet.
  void wake(Channel& channel);
  [[nodiscard]] static bool failed(const Channel& channel);

  // Takes every record up to `tsc`: prints it if there is a stream, and applies it if there is an
  // event. If that throws, the record is taken again next time.
  void advance(std::uint64_t tsc, pt_image** image, const pt_event* event, FILE* stream,
               std::uint32_t flags);
  void apply_deferred(pt_image** image, const pt_event& event);

  void clear();

 private:
  static bool goes_later(const Channel* one, const Channel* other);
  int fetch(Channel& channel);
  void enqueue(Channel& channel);
  void list_if_deferring(Channel& channel);

  std::vector<std::unique_ptr<Channel>> channels_;
  std::vector<Channel*> new_;        // not started yet
  std::vector<Channel*> queue_;      // a heap of those with a fetched record, earliest first
  std::vector<Channel*> deferring_;  // those with deferred work
  std::uint64_t fetches_ = 0;
};

}  // namespace ptsb::plugin
