// One pass over a recording's flow, with its progress bar, its summary and its exit status.
#pragma once

#include <cstdio>

#include "command.hpp"
#include "messages.hpp"
#include "report/calls/stack_views.hpp"
#include "report/summary/summary.hpp"
#include "terminal.hpp"

namespace ptsb::cli {

inline Status status_of(const Completeness& completeness) {
  return completeness.is_complete() ? Status::complete : Status::incomplete;
}

// Prints the summary on standard error, and gives the exit status. With `gaps_shown`, the
// command's result has listed the gaps already.
inline Status conclude(const Recording& recording, const Completeness& completeness,
                       const CodeNeeded& code, bool gaps_shown = false) {
  const std::string summary = report::summary(recording, completeness, code, !gaps_shown);
  std::fwrite(summary.data(), 1, summary.size(), stderr);
  return status_of(completeness);
}

class Decoding {
 public:
  Decoding(const Recording& recording, const FlowOptions& options, bool show_progress = true)
      : recording_(recording), flow_(recording, options), bar_(show_progress) {}

  template <class Visit>
  void for_each(Visit&& visit) {
    while (const Item* item = flow_.next()) {
      bar_.update(flow_);
      visit(*item);
    }
    bar_.erase();
  }

  template <class Value>
  Value fold() {
    Value value = flow_.fold<Value>([] { return Value(); }, [&] { bar_.update_seldom(flow_); });
    bar_.erase();
    return value;
  }

  // The whole of a command that writes text for each item.
  Status show(const std::function<Flow::Format()>& make_format, Results& results) {
    flow_.render(make_format, results.writer(), [&](const Item&) { bar_.update(flow_); });
    bar_.erase();
    results.commit(flow_.code_needed());
    return conclude();
  }

  // The whole of a command that is made from call stacks. `view` writes to `results`.
  Status show(report::StackView& view, Results& results) {
    for_each([&](const Item& item) { view.add(item); });
    view.finish();
    results.commit(flow_.code_needed());
    for (const std::string& remark : view.remarks()) say(remark);
    return conclude();
  }

  [[nodiscard]] const Flow& flow() const { return flow_; }
  [[nodiscard]] Status conclude(bool gaps_shown = false) const {
    return cli::conclude(recording_, flow_.completeness(), flow_.code_needed(), gaps_shown);
  }

 private:
  Recording recording_;
  Flow flow_;
  ProgressBar bar_;
};

// The same for a flow that runs inside a call of the library, such as trace_ends() or pack().
struct WatchedFlow {
  // Sets the callbacks in `options`, which must not outlive this.
  WatchedFlow(const Recording& recording, auto& options) : completeness(recording) {
    options.observe = [this](const Item&, const Flow& flow) { bar.update(flow); };
    options.finished = [this](const Flow& flow) {
      bar.erase();
      completeness = flow.completeness();
      code = flow.code_needed();
    };
  }

  Completeness completeness;
  CodeNeeded code;
  ProgressBar bar;
};

}  // namespace ptsb::cli
