// Channels, contexts, and which of them the trace is in.
#pragma once

#include <optional>
#include <utility>

#include "plugin/boundary.hpp"
#include "plugin/contexts.hpp"
#include "plugin/place.hpp"
#include "plugin/schedule.hpp"
#include "ptsb-session.h"

namespace ptsb::plugin {

struct Running {
  std::shared_ptr<Context> context;  // keeps the image valid that was handed out last
  std::optional<Task> task;
  std::optional<std::string> comm, doubt;  // if a plugin has stated them
};

// The event being handled, or else the last one.
struct Moment {
  std::uint64_t serial = 0;
  Place before, after;
  std::optional<std::uint64_t> trace_offset;
};

}  // namespace ptsb::plugin

struct pt_sb_session {
 public:
  explicit pt_sb_session(pt_image_section_cache* cache)
      : commons(std::make_shared<ptsb::plugin::Commons>(cache)), contexts(commons) {}
  pt_sb_session(const pt_sb_session&) = delete;
  pt_sb_session& operator=(const pt_sb_session&) = delete;
  ~pt_sb_session();

  int event(pt_image** image, const pt_event* event, std::size_t size,
            std::optional<std::uint64_t> trace_offset, FILE* stream, std::uint32_t flags);
  int switch_to(pt_image** image, ptsb::plugin::Context& context);

  // For work that moves channels on, which their own callbacks must not start again.
  template <class Work>
  int exclusively(Work&& work) {
    if (std::exchange(busy_, true)) return -pte_bad_context;
    const int status = ptsb::plugin::guarded(work);
    busy_ = false;
    return status;
  }

  const std::shared_ptr<ptsb::plugin::Commons> commons;
  ptsb::plugin::Contexts contexts;
  ptsb::plugin::Schedule schedule;
  ptsb::plugin::Running running;
  ptsb::plugin::Moment now;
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
