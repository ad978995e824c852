// Compares the stack at each call and return with gdb's backtrace at the same instruction.
#include <fmt/format.h>

#include <map>
#include <set>

#include "real_program.hpp"
#include "sideband/call_stacks.hpp"
#include "sideband/flow.hpp"

namespace ptsb::test {
namespace {

// For each thread, by its order of birth, and each address: the stack each time it got there.
template <class Stack>
using Visits = std::map<std::pair<unsigned, std::uint64_t>, std::vector<Stack>>;
using Backtrace = std::vector<std::uint64_t>;  // innermost first

class Places : public CallObserver {
 public:
  Visits<std::vector<Frame>> visits;

 private:
  void enter(const Place& place, std::span<const Frame> stack) override {
    const Frame::Kind kind = stack.back().kind;
    if (kind <= Frame::Kind::signal) add(place, stack);
    is_in_main_ = is_in_main_ || stack.back().function->name == "main";
  }
  void leave(const Place& place, std::span<const Frame> stack, Moment, Exit exit) override {
    if (exit == Exit::returned && stack.back().kind != Frame::Kind::lazy_binding) add(place, stack);
    // Some of the code that runs at exit has no unwind tables, so gdb guesses there.
    is_in_main_ = is_in_main_ && (exit != Exit::returned || stack.back().function->name != "main");
  }
  void add(const Place& place, std::span<const Frame> stack) {
    const unsigned number =
        numbers_.try_emplace(place.thread.tid, numbers_.size() + 1).first->second;
    // The unwinder rewrites its own return address before it jumps, and gdb reads that.
    const bool is_unwinding =
        stack.size() > 1 && stack[stack.size() - 2].function->name.starts_with("_Unwind_R");
    if (is_in_main_ && !is_unwinding)
      visits[{number, raw(stack.back().at.address)}].emplace_back(stack.rbegin(), stack.rend());
  }

  std::map<Tid, unsigned> numbers_;
  bool is_in_main_ = false;
};

struct Tally {
  std::size_t equal = 0, marked = 0;
};

struct UnderGdb : RealProgram {
  // With no debug information, gdb shows no frames for inlined functions and tail calls.
  [[nodiscard]] Visits<Backtrace> backtraces_at(const std::set<std::uint64_t>& addresses) const {
    std::string script =
        "set backtrace past-main on\nset print frame-info location-and-address\n"
        "set breakpoint always-inserted on\nhandle all nostop noprint pass\ntbreak *main\nrun\n";
    for (const std::uint64_t address : addresses)
      script += fmt::format(
          "break *{:#x}\ncommands\nsilent\nprintf \"thread %d\\n\", $_thread\nbt\ncontinue\nend\n",
          address);
    write("script", script + "continue\n");
    std::istringstream lines(
        run("gdb -batch -nx -iex 'set debug-file-directory' -x script ./program").out);
    std::vector<std::pair<unsigned, Backtrace>> all;
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string first, second;
      words >> first >> second;
      if (first == "thread") all.emplace_back(std::stoul(second), Backtrace{});
      if (first.starts_with('#') && second.starts_with("0x"))
        all.back().second.push_back(std::stoull(second, nullptr, 16));
    }
    Visits<Backtrace> visits;
    for (auto& [thread, backtrace] : all) {
      if (!backtrace.empty()) visits[{thread, backtrace.front()}].push_back(backtrace);
    }
    return visits;
  }

  // gdb has each caller's return address. Below a coroutine's function, it shows the C library's
  // code that ends it.
  static void compare(std::span<const Frame> ours, const Backtrace& theirs, Tally& tally) {
    constexpr std::uint64_t longest_call = 8, libraries = 0x7f0000000000;
    const auto mark = std::ranges::find_if(ours, [](const Frame& frame) {
      return frame.kind == Frame::Kind::unknown || frame.before_gap || frame.uncertain;
    });
    const bool is_coroutine = ours.back().origin == Frame::Kind::started &&
                              ours.back().at.file->name.ends_with("/program") &&
                              ours.back().function->name != "_start";
    const bool ends_coroutine = ours.size() == 2 && ours[0].function->name == "setcontext";
    const auto known = static_cast<std::size_t>(mark - ours.begin());
    const bool agrees =
        known <= theirs.size() &&
        (mark != ours.end() || theirs.size() == known ||
         (is_coroutine && theirs[known] >= libraries) || ends_coroutine) &&
        std::equal(ours.begin(), mark, theirs.begin(), [](const Frame& frame, std::uint64_t pc) {
          return pc - raw(frame.at.address) <= longest_call;
        });
    std::string names;
    for (const Frame& frame : ours)
      names += fmt::format("{} {:#x}, ", frame.function->name, raw(frame.at.address));
    BOOST_TEST(agrees, names << fmt::format("but gdb has {:#x}", fmt::join(theirs, ", ")));
    ++(mark == ours.end() ? tally.equal : tally.marked);
  }

  Tally compare_at(const std::string& level) {
    constexpr std::size_t most_visits = 300;
    record(PTSB_CXX_COMPILER, "every_way.cpp", level + " -g0 -pthread" + own_cxx_library);
    const Recording recording = Recording::open(*this / "trace").value();
    const Symbols symbols(recording);
    Places places;
    CallStacks stacks(symbols, &places);
    Flow flow(recording);
    while (const Item* item = flow.next()) stacks.add(*item);

    std::set<std::uint64_t> addresses, too_often;
    for (const auto& [place, visits] : places.visits) {
      const bool is_own = visits[0][0].at.file->name.ends_with("/program");
      (visits.size() <= (is_own ? most_visits : 4) ? addresses : too_often).insert(place.second);
    }
    std::erase_if(addresses, [&](std::uint64_t address) { return too_often.contains(address); });
    Tally tally;
    // The counts differ for a function that starts with a loop, or that the dynamic linker also
    // calls.
    for (const auto& [place, backtraces] : backtraces_at(addresses)) {
      const auto& ours = places.visits[place];
      for (std::size_t at = 0; ours.size() == backtraces.size() && at < ours.size(); ++at)
        compare(ours[at], backtraces[at], tally);
    }
    BOOST_TEST_MESSAGE(level << ": " << tally.equal << " equal, " << tally.marked << " marked");
    return tally;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(stacks_equal_gdbs_backtraces, UnderGdb) {
  for (const char* level : {"-O0", "-O2"}) {
    BOOST_TEST_INFO_SCOPE(level);
    const Tally tally = compare_at(level);
    BOOST_TEST(tally.equal > 500U);
    BOOST_TEST(tally.marked < tally.equal / 10);
  }
}

}  // namespace ptsb::test
