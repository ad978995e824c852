// A libipt-sb session: its channels, its contexts, and the task that is running in the trace.
#pragma once

#include <optional>
#include <utility>

#include "plugin/boundary.hpp"
#include "plugin/channel_queue.hpp"
#include "plugin/contexts.hpp"
#include "plugin/privilege.hpp"
#include "ptsb-session.h"

namespace ptsb::plugin {

struct Running {
  std::shared_ptr<Context> context;  // keeps alive the image that the caller got last
  std::optional<Task> task;
  std::optional<std::string> comm, doubt;  // if a plugin has stated them
};

// The event being handled, or else the last one.
struct CurrentEvent {
  std::uint64_t number = 0;  // from 1
  Privilege before, after;
  std::optional<std::uint64_t> trace_offset;
};

}  // namespace ptsb::plugin

struct pt_sb_session {
 public:
  explicit pt_sb_session(pt_image_section_cache* cache)
      : shared(std::make_shared<ptsb::plugin::SharedState>(cache)), contexts(shared) {}
  pt_sb_session(const pt_sb_session&) = delete;
  pt_sb_session& operator=(const pt_sb_session&) = delete;
  ~pt_sb_session();

  int event(pt_image** image, const pt_event* event, std::size_t size,
            std::optional<std::uint64_t> trace_offset, FILE* stream, std::uint32_t flags);
  int switch_to(pt_image** image, ptsb::plugin::Context& context);

  // Runs work that fetches or applies records. A callback that starts such work again gets
  // -pte_bad_context.
  template <class Work>
  int exclusively(Work&& work) {
    if (std::exchange(busy_, true)) return -pte_bad_context;
    const int status = ptsb::plugin::guarded(work);
    busy_ = false;
    return status;
  }

  const std::shared_ptr<ptsb::plugin::SharedState> shared;
  ptsb::plugin::Contexts contexts;
  ptsb::plugin::ChannelQueue channels;
  ptsb::plugin::Running running;
  ptsb::plugin::CurrentEvent now;
  pt_sb_ctx_switch_notifier_t* switch_notifier = nullptr;
  void* switch_notifier_data = nullptr;
  ptsb_advance_notifier_t* advance_notifier = nullptr;
  void* advance_notifier_data = nullptr;

 private:
  bool busy_ = false;
};

namespace ptsb::plugin {
using Session = pt_sb_session;
}
