// A timeline in the Trace Event Format, which ui.perfetto.dev opens.
#include <fmt/core.h>

#include "report/calls/stack_views.hpp"
#include "report/json_parts.hpp"
#include "report/line_buffer.hpp"
#include "sideband/lookup_cache.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::report {
namespace {

// Tracks for CPUs and for unknown threads get ids that Linux never hands out.
constexpr std::uint32_t unknown_thread_id = 1U << 30;
constexpr std::uint32_t cpus_id = unknown_thread_id + 1;

std::string track_members(std::uint64_t pid, std::uint64_t tid) {
  return fmt::format(R"("pid":{},"tid":{})", pid, tid);
}
std::string track_of(const Thread& thread) {
  return track_members(thread.pid == no_pid ? unknown_thread_id : raw(thread.pid),
                       thread.tid == no_tid ? unknown_thread_id : raw(thread.tid));
}
std::string track_of(Cpu cpu) {
  return track_members(cpus_id, std::uint64_t{cpus_id} + 1 + raw(cpu));
}

// A double holds nanoseconds exactly for only some 100 days.
Time since(Time start, Time time) { return Time{raw(std::max(time, start)) - raw(start)}; }

std::string label_of(const Thread& thread) {
  return thread.tid == no_tid ? "unknown thread" : comm_of(thread);
}

class Perfetto : public StackView, CallObserver {
 public:
  Perfetto(const Symbols& symbols, const Naming& naming, Time start, Write write,
           const TimelineFilter& filter)
      : naming_(naming),
        start_(start),
        write_(std::move(write)),
        min_duration_(filter.min_duration),
        depth_(filter.depth),
        functions_(filter.functions),
        stacks_(symbols, this, functions_.stack_options(naming)) {
    lines_.append(
        fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"start":"{}"}},"traceEvents":[)",
                    seconds(start)));
  }

  void add(const Item& item) override {
    const auto* batch = std::get_if<Batch>(&item);
    const auto* gap = std::get_if<Gap>(&item);
    if (const auto* event = std::get_if<Event>(&item)) {
      stacks_.add(item);
      if (event->kind == Event::Kind::ptwrite) add_ptwrite(*event);
      return;
    }

    const Place& place = batch != nullptr ? batch->place : gap->place;
    Track& track = threads_.of(place.thread, place.thread, start_);
    track.thread = place.thread;
    const Moment now{place.time, track.instructions};
    if (batch != nullptr) {
      if (batch->doubt != std::exchange(track.doubt, batch->doubt)) add_doubt(track, now);
      track.instructions += batch->instructions;
      extend_cpu_slice(place, batch->runs.back().time, batch->doubt);
    } else {
      extend_cpu_slice(place, place.time, Doubt::none);
    }
    stacks_.add(item);
    if (gap != nullptr) {
      add_instant(track, now, "gap", "gap: " + std::string(name(gap->cause)), gap_json(*gap));
    }
  }

  void finish() override {
    stacks_.finish();
    std::map<Pid, Thread> leaders;
    threads_.for_each([&](const Track& track) {
      add_name("thread_name", track_of(track.thread), label_of(track.thread));
      Thread& leader = leaders.try_emplace(track.thread.pid, track.thread).first->second;
      if (raw(track.thread.tid) == raw(track.thread.pid)) leader = track.thread;
    });
    for (const auto& entry : leaders) {
      add_name("process_name", track_of(entry.second), label_of(entry.second));
    }
    for (const auto& [cpu, slice] : cpu_slices_) {
      add_cpu_slice(cpu, slice);
      add_name("thread_name", track_of(cpu), fmt::format("CPU {}", raw(cpu)));
    }
    if (!cpu_slices_.empty())
      add_name("process_name", track_of(cpu_slices_.begin()->first), "CPUs");
    lines_.append("\n]}\n");
    write_(lines_.take());
  }

  [[nodiscard]] std::vector<std::string> remarks() const override { return functions_.remarks(); }

 private:
  // Timestamps kept free before a found frame, so that callers revealed later can begin before it.
  struct ReservedTime {
    std::uint64_t floor = 0, ceiling = 0;
    std::uint64_t instructions = 0;
  };

  struct Track {
    Track(const Thread& of, Time from) : members(track_of(of)), start(from) {}

    // Timestamps are coarser than calls. A nanosecond between events keeps their order and nesting.
    std::uint64_t next_timestamp(Moment now, std::uint64_t least_step = 1) {
      const std::uint64_t stamp =
          now.time == Time{} ? now.instructions : raw(since(start, now.time));
      return last = std::max(stamp, last + least_step);
    }

    Padded members;
    Time start;
    Thread thread;
    std::uint64_t last = 0;
    std::uint64_t instructions = 0;
    Doubt doubt = Doubt::none;
    std::vector<Moment> begins;  // of the open slices
    ChosenCalls chosen;
    // For the outermost frame, and for one above an unknown frame.
    std::array<ReservedTime, 2> reserved;
  };

  // One thread's time on a CPU, shown as a slice on that CPU's track.
  struct CpuSlice {
    Thread thread;
    Time begin{}, end{};
    bool uncertain = false;
  };

  void enter(const Place& place, std::span<const Frame> stack) override {
    constexpr std::uint64_t reserved_size = 32;
    Track& track = threads_.of(place.thread, place.thread, start_);
    const Frame& frame = stack.back();
    track.chosen.enter(functions_.empty() || functions_.matches(*frame.function));
    ReservedTime& free_time = track.reserved[stack.size() == 1 ? 0 : 1];
    if (frame.kind == Frame::Kind::found) {
      free_time = {track.last + 1, track.next_timestamp(frame.entered, reserved_size),
                   frame.entered.instructions};
    } else if (frame.kind == Frame::Kind::revealed) {
      free_time.ceiling = std::max(free_time.ceiling - 1, free_time.floor);
    } else {
      return track.begins.push_back(
          {Time{track.next_timestamp(frame.entered)}, frame.entered.instructions});
    }
    track.begins.push_back({Time{free_time.ceiling}, free_time.instructions});
  }

  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override {
    Track& track = threads_.of(place.thread, place.thread, start_);
    const Frame& frame = stack.back();
    const Moment begin = track.begins.back();
    track.begins.pop_back();
    // A call that is left out still takes its timestamps, so that the others keep theirs.
    const std::uint64_t duration = track.next_timestamp(now) - raw(begin.time);
    const std::size_t level = track.chosen.depth();
    track.chosen.leave(frame, exit);
    if (level == 0 || level > depth_ || duration < min_duration_) return;
    const Padded& label = names_.get(frame.function, Address{frame.uncertain ? 1U : 0U}, [&] {
      const bool hidden = frame.kind == Frame::Kind::unknown;
      return Padded(json_string(escape(naming_.of(frame.function->name)) +
                                (hidden ? unknown_frame_remark : "") +
                                (frame.kind == Frame::Kind::inlined ? " [inlined]" : "") +
                                (frame.uncertain ? " [uncertain]" : "")));
    });

    char* out = begin_event("X", name(frame.kind), track.members, label, raw(begin.time));
    out = put_microseconds(put_text(out, R"(,"dur":)"), duration);
    out = put_text(out, R"(,"args":{"instructions":)");
    out = put_decimal(out, now.instructions - begin.instructions);
    if (exit != Exit::returned) {
      out = put_text(put_text(put_text(out, R"(,"exit":")"), name(exit)), "\"");
    }
    lines_.advance(put_text(out, "}}"));
  }

  void extend_cpu_slice(const Place& place, Time until, Doubt doubt) {
    if (place.cpu == no_cpu || place.time == Time{}) return;
    const Time now = since(start_, place.time);
    const CpuSlice fresh{place.thread, now, now};
    CpuSlice& slice = cpu_slices_.try_emplace(place.cpu, fresh).first->second;
    Cpu& last_cpu = last_cpus_.of(place.thread, place.cpu);
    const bool was_elsewhere = std::exchange(last_cpu, place.cpu) != place.cpu;
    const bool was_idle = raw(now) > raw(slice.end) + longest_pause;
    if (slice.thread.tid != place.thread.tid || was_elsewhere || was_idle) {
      add_cpu_slice(place.cpu, slice);
      const Time begin = std::max(now, Time{raw(slice.end) + 1});
      slice = {place.thread, begin, begin};
    }
    slice.thread = place.thread;
    slice.end = std::max(slice.end, since(start_, until));
    slice.uncertain = slice.uncertain || doubt == Doubt::thread || doubt == Doubt::sideband_lost;
  }

  void add_cpu_slice(Cpu cpu, const CpuSlice& slice) {
    if (raw(slice.end) - raw(slice.begin) < min_duration_) return;
    const std::string label =
        fmt::format("{} {}{}", label_of(slice.thread), number(slice.thread.tid),
                    slice.uncertain ? " [uncertain]" : "");
    char* out = begin_event("X", "cpu", Padded(track_of(cpu)), Padded(json_string(label)),
                            raw(slice.begin));
    out = put_microseconds(put_text(out, R"(,"dur":)"), raw(slice.end) - raw(slice.begin));
    lines_.advance(put_text(out, "}"));
  }

  void add_ptwrite(const Event& event) {
    Track& track = threads_.of(event.place.thread, event.place.thread, start_);
    track.thread = event.place.thread;
    const Moment now{event.place.time, track.instructions};
    if (!functions_.empty() && track.chosen.depth() == 0) {
      track.next_timestamp(now);
      return;
    }
    std::string arguments;
    Json json(arguments);
    add_event(json.begin_object(), event).end_object().end_line();
    add_instant(track, now, "ptwrite", "ptwrite " + hex(event.value), arguments);
  }

  void add_doubt(Track& track, Moment now) {
    const std::string label = track.doubt == Doubt::none
                                  ? "end of uncertain flow"
                                  : "uncertain: " + std::string(name(track.doubt));
    add_instant(track, now, "uncertain", label, "{}\n");
  }

  // `arguments` is a line of JSON.
  void add_instant(Track& track, Moment now, std::string_view category, const std::string& label,
                   std::string_view arguments) {
    lines_.advance(begin_event("i", category, track.members, Padded(json_string(label)),
                               track.next_timestamp(now)));
    arguments.remove_suffix(1);
    lines_.append(fmt::format(R"(,"s":"t","args":{}}})", arguments));
  }

  void add_name(std::string_view what, const std::string& track, const std::string& label) {
    lines_.advance(begin_event("M", "name", Padded(track), Padded(json_string(what)), 0));
    lines_.append(fmt::format(R"(,"args":{{"name":{}}}}})", json_string(label)));
  }

  // Leaves room for a few more members.
  char* begin_event(std::string_view phase, std::string_view category, const Padded& track,
                    const Padded& label, std::uint64_t time) {
    if (lines_.is_full()) write_(lines_.take());
    char* out = lines_.reserve(256 + track.size() + label.size());
    out = put_text(out, std::exchange(is_first_, false) ? "\n" : ",\n");
    out =
        put_text(put_text(put_text(put_text(out, R"({"ph":")"), phase), R"(","cat":")"), category);
    out = put(put_text(put(put_text(out, "\","), track), R"(,"name":)"), label);
    return put_microseconds(put_text(out, R"(,"ts":)"), time);
  }

  // A CPU with no trace for longer than this is shown as free.
  static constexpr std::uint64_t longest_pause = 100'000;

  Naming naming_;
  Time start_;
  Write write_;
  std::uint64_t min_duration_;
  std::size_t depth_;
  FunctionFilter functions_;
  CallStacks stacks_;
  ThreadMap<Track> threads_;
  ThreadMap<Cpu> last_cpus_;
  std::map<Cpu, CpuSlice> cpu_slices_;
  LookupCache<Padded> names_;
  LineBuffer lines_;
  bool is_first_ = true;
};

}  // namespace

std::unique_ptr<StackView> make_perfetto(const Symbols& symbols, const Naming& naming, Time start,
                                         Write write, const TimelineFilter& filter) {
  return std::make_unique<Perfetto>(symbols, naming, start, std::move(write), filter);
}

}  // namespace ptsb::report
