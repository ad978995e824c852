// The call trace of `ptsb calls`. A call's line has its duration, which is known only when it
// returns. If the trace starts inside a call, that return also reveals the caller, whose line must
// come first. So the latest lines are kept in a window, and completed there before they are
// printed.
#include <fmt/core.h>

#include <deque>
#include <unordered_map>

#include "report/calls/call_printer.hpp"
#include "report/calls/stack_text.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::report {
namespace {

class CallTrace : public StackView, CallObserver {
 public:
  CallTrace(const Symbols& symbols, CallTraceOptions options, Write write)
      : window_(std::bit_ceil(options.window)),
        printer_(std::move(options), std::move(write)),
        writer_(symbols, printer_.options().naming, printer_.options().palette),
        stacks_(symbols, this, printer_.filter().stack_options(printer_.options().naming)) {}

  void add(const Item& item) override {
    const auto* batch = std::get_if<Batch>(&item);
    if (batch != nullptr) set_doubt(state_of(batch->place.thread), batch->place, batch->doubt);
    stacks_.add(item);
    if (const auto* gap = std::get_if<Gap>(&item)) {
      const CallTraceOptions& options = printer_.options();
      add_note(options.json ? gap_json(*gap) : gap_line(*gap, options.palette));
    }
  }

  void finish() override {
    stacks_.finish();
    threads_.for_each([&](State& state) { set_doubt(state, state.doubt_place, Doubt::none); });
    while (printed_ != added_) print_oldest();
    printer_.flush();
  }

  [[nodiscard]] std::vector<std::string> remarks() const override {
    return printer_.filter().remarks();
  }

 private:
  static constexpr std::uint64_t no_line = UINT64_MAX;

  // A call that has not returned yet.
  struct Open {
    std::uint64_t line = no_line;  // its number; no_line if it is not shown
    std::size_t caller = 0;        // if not 0, it is this entry of revealed_[line], counted from 1
    Moment start;
  };

  // The line of a frame of Kind::found. Its revealed callers are printed before it.
  struct Found {
    std::uint64_t line = no_line;
    Moment start;
  };

  struct State {
    Nesting nesting;
    std::deque<NamedThread> names;
    std::vector<Open> open;
    std::uint32_t left = 0;
    std::array<Found, 2> found;  // for the outermost frame, and for one above an unknown frame
    Doubt doubt = Doubt::none;
    Place doubt_place;
  };

  State& state_of(const Thread& thread) {
    State& state = threads_.of(thread);
    if (state.names.empty() || state.names.back().thread.comm.data() != thread.comm.data()) {
      state.names.push_back({thread, &state.nesting, printer_.thread_text(thread)});
    }
    return state;
  }

  static CallLine line_for(const State& state, const Place& place, const Frame& frame) {
    return {.thread = &state.names.back(),
            .function = frame.function,
            .start = frame.entered,
            .cpu = place.cpu,
            .form = CallLine::Form::opening,
            .kind = frame.kind,
            .uncertain = frame.uncertain};
  }

  void enter(const Place& place, std::span<const Frame> stack) override {
    State& state = state_of(place.thread);
    const Frame& frame = stack.back();
    Open& open = state.open.emplace_back(Open{.start = frame.entered});
    const CallTraceOptions& options = printer_.options();
    if (stack.size() > options.depth && options.functions.empty()) return;
    if (frame.kind == Frame::Kind::lazy_binding) return;

    CallLine line = line_for(state, place, frame);
    Found& found = state.found[stack.size() == 1 ? 0 : 1];
    if (frame.kind == Frame::Kind::revealed && found.line != no_line && found.line >= printed_) {
      std::vector<CallLine>& callers = revealed_[found.line];
      line.start = found.start;
      callers.push_back(line);
      open = {found.line, callers.size(), found.start};
      return;
    }
    line.left = std::exchange(state.left, 0);
    line.has_stack = options.stacks && printer_.filter().matches(*frame.function);
    open.line = add_line(line);
    if (frame.kind == Frame::Kind::found) found = {open.line, frame.entered};
    if (line.has_stack) add_stack(without_inlined(stack));
  }

  void add_stack(std::span<const Frame> stack) {
    constexpr std::size_t most_bytes_held = 64 << 20;
    std::string text;
    if (printer_.options().json) {
      Json json(text);
      writer_.add_stack(json, stack);
    } else {
      text = writer_.text(stack, "    ");
      if (stack.front().origin != Frame::Kind::started)
        text += fmt::format("        ... {}\n", outer_frames_remark);
    }
    bytes_held_ += text.size();
    notes_.push_back(std::move(text));
    while (bytes_held_ > most_bytes_held) print_oldest();
  }

  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override {
    State& state = state_of(place.thread);
    const Open open = state.open.back();
    state.open.pop_back();
    if (open.line == no_line) return;
    ++state.left;

    const auto close = [&](CallLine& line, CallLine::Form form) {
      line.form = form;
      line.exit = exit;
      line.length = {Time{raw(now.time) - raw(open.start.time)},
                     now.instructions - open.start.instructions, now.off_cpu - open.start.off_cpu};
      line.length.off_cpu = std::min(line.length.off_cpu, raw(line.length.time));
    };
    if (open.line >= printed_) {
      return close(open.caller == 0 ? line_at(open.line) : revealed_[open.line][open.caller - 1],
                   CallLine::Form::whole);
    }
    CallLine line = line_for(state, place, stack.back());
    line.start = open.start;
    line.left = std::exchange(state.left, 0);
    close(line, CallLine::Form::closing);
    add_line(line);
  }

  void set_doubt(State& state, const Place& place, Doubt doubt) {
    if (doubt == state.doubt) return;
    const CallTraceOptions& options = printer_.options();
    if (options.json) {
      add_note(doubt_json(place, doubt));
    } else {
      if (state.doubt != Doubt::none) add_note(doubt_closing(place, options.palette));
      if (doubt != Doubt::none) add_note(doubt_opening(place, doubt, options.palette));
    }
    state.doubt = doubt;
    state.doubt_place = place;
  }

  void add_note(std::string text) {
    add_line({});
    notes_.push_back(std::move(text));
  }

  CallLine& line_at(std::uint64_t number) { return lines_[number & (window_ - 1)]; }

  std::uint64_t add_line(const CallLine& line) {
    if (added_ < window_) {
      lines_.push_back(line);
    } else {
      if (added_ - printed_ == window_) print_oldest();
      line_at(added_) = line;
    }
    return added_++;
  }

  void print_oldest() {
    const std::uint64_t number = printed_++;
    CallLine& line = line_at(number);
    if (line.form == CallLine::Form::note) {
      printer_.print(notes_.front());
      return notes_.pop_front();
    }
    if (line.kind == Frame::Kind::found) {
      if (auto callers = revealed_.extract(number)) {
        callers.mapped().back().left = std::exchange(line.left, 0);
        std::for_each(callers.mapped().rbegin(), callers.mapped().rend(),
                      [&](const CallLine& caller) { printer_.print(caller); });
      }
    }
    if (!line.has_stack) return printer_.print(line);
    printer_.print(line, notes_.front());
    bytes_held_ -= notes_.front().size();
    notes_.pop_front();
  }

  std::size_t window_;
  CallPrinter printer_;
  StackWriter writer_;
  CallStacks stacks_;
  ThreadMap<State> threads_;

  std::vector<CallLine> lines_;  // the window, indexed by line number modulo its size
  std::uint64_t printed_ = 0, added_ = 0;
  std::deque<std::string> notes_;                                      // and stacks
  std::size_t bytes_held_ = 0;                                         // in stacks
  std::unordered_map<std::uint64_t, std::vector<CallLine>> revealed_;  // innermost first
};

}  // namespace

std::unique_ptr<StackView> make_call_trace(const Symbols& symbols, CallTraceOptions options,
                                           Write write) {
  return std::make_unique<CallTrace>(symbols, std::move(options), std::move(write));
}

}  // namespace ptsb::report
