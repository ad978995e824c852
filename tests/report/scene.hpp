// Flow spelled out step by step, through functions that exist only by name.
#pragma once

#include <deque>
#include <map>

#include "report/calls/stack_views.hpp"
#include "sideband/flow.hpp"
#include "symbols/symbol_index.hpp"

namespace ptsb::test {

// A function takes 0x100 bytes. "f+2" is its third block; each has four instructions of four
// bytes and lasts 100 ns. So a call in "f+2" returns to "f+3".
class Scene {
 public:
  Scene();

  // Such as "main:call f:ret main+1". A block without an ending ends in no branch.
  Scene& runs(std::string_view blocks);
  Scene& interrupted_before(std::string_view block);
  Scene& leaves_traced_code();
  Scene& gap(GapCause cause = GapCause::overflow, std::string file = "");
  Scene& waits(std::uint64_t nanoseconds);  // on the CPU
  Scene& sleeps(std::uint64_t nanoseconds);
  Scene& in_kernel(bool kernel = true);
  Scene& doubting(Doubt doubt);
  Scene& as_thread(std::uint32_t tid, std::string_view comm);

  // What symbols would say. Roles and cold parts also follow from names, and "@plt" is a stub.
  Scene& role(std::string_view function, ptsb::symbols::Role role);
  Scene& rename(std::string_view function, std::string name);
  Scene& landing_pad(std::string_view call, std::string_view pad);

  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  [[nodiscard]] const std::vector<Item>& items() const { return items_; }
  [[nodiscard]] std::vector<Frame> frames() const;
  // "main f g"; a '?' marks a frame from before a gap.
  [[nodiscard]] std::string stack() const;

  [[nodiscard]] std::string calls(const report::CallTraceOptions& options = {}) const;
  [[nodiscard]] std::string folded() const;
  [[nodiscard]] std::string perfetto(Time start = {}) const;
  [[nodiscard]] std::string listed(const Flow::Format& format) const;

 private:
  class Index;
  using MakeView = std::function<std::unique_ptr<report::StackView>(const Symbols&, report::Write)>;
  [[nodiscard]] std::string shown(const MakeView& make) const;
  Address address_of(std::string_view block);

  std::shared_ptr<Index> index_;
  Symbols symbols_;
  CodeFile file_{.name = "/bin/scene"};
  std::map<std::pair<Address, Ending>, Block> blocks_;
  std::deque<std::vector<Run>> runs_;
  std::vector<Item> items_;
  Place place_;
  Doubt doubt_ = Doubt::none;
  bool kernel_ = false;
  std::uint64_t off_cpu_ = 0;
};

}  // namespace ptsb::test
