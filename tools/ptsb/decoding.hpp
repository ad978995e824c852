// One pass over a recording's flow, with its progress bar, its summary and its exit status.
#pragma once

#include <cstdio>

#include "command.hpp"
#include "messages.hpp"
#include "report/calls/stack_views.hpp"
#include "report/summary/summary.hpp"
#include "terminal.hpp"

namespace ptsb::cli {

// Says on standard error what is missing. `gaps_shown` is for a command whose result lists them.
inline Status conclude(const Recording& recording, const report::Tally& tally,
                       bool gaps_shown = false) {
  const std::string summary = report::summary(recording, tally, !gaps_shown);
  std::fwrite(summary.data(), 1, summary.size(), stderr);
  return report::is_complete(recording, tally) ? Status::complete : Status::incomplete;
}

class Decoding {
 public:
  Decoding(const Recording& recording, const FlowOptions& options, bool show_progress = true)
      : recording_(recording), flow_(recording, options), bar_(show_progress) {}

  template <class Visit>
  void for_each(Visit&& visit) {
    while (const Item* item = flow_.next()) {
      observe(*item);
      visit(*item);
    }
    bar_.erase();
  }

  void render(const std::function<Flow::Format()>& make_format, Results& results) {
    flow_.render(make_format, results.writer(), [&](const Item& item) { observe(item); });
    bar_.erase();
  }

  // The whole pass, for a view that writes to `results`.
  Status show(report::StackView& view, Results& results) {
    for_each([&](const Item& item) { view.add(item); });
    view.finish();
    results.commit();
    for (const std::string& remark : view.remarks()) say(remark);
    return conclude();
  }

  [[nodiscard]] const Flow& flow() const { return flow_; }
  [[nodiscard]] const report::Tally& tally() const { return tally_; }
  [[nodiscard]] report::Tally take_tally() && { return std::move(tally_); }
  [[nodiscard]] Status conclude() const { return cli::conclude(recording_, tally_); }

 private:
  void observe(const Item& item) {
    tally_.add(item);
    bar_.update(flow_);
  }

  Recording recording_;
  Flow flow_;
  report::Tally tally_;
  ProgressBar bar_;
};

}  // namespace ptsb::cli
