// The kernel's context of trace events: one event for each CPU, or one for all of them.
#pragma once

#include <memory>
#include <vector>

namespace ptsb::synth {

// perf opens the original events. Children inherit copies, and a context can change hands.
class EventContext {
 public:
  struct Start {
    bool writes_itrace_start = false;
    bool writes_psb = false;
  };

  [[nodiscard]] EventContext inherited() const {
    EventContext copy;
    copy.original_ = original_;
    return copy;
  }
  [[nodiscard]] bool is_related_to(const EventContext& other) const {
    return original_ == other.original_;
  }

  // Linux writes ITRACE_START until the original event has started once, whichever copy is
  // starting. It forces a PSB only at the first start of each copy.
  Start start(std::size_t event) {
    const Start start{!has(*original_, event), !has(*started_, event)};
    if (event >= started_->size()) started_->resize(event + 1);
    (*started_)[event] = true;
    return start;
  }

 private:
  using Started = std::vector<bool>;

  static bool has(const Started& started, std::size_t event) {
    return event < started.size() && started[event];
  }

  std::shared_ptr<Started> started_ = std::make_shared<Started>();
  std::shared_ptr<const Started> original_ = started_;
};

}  // namespace ptsb::synth
