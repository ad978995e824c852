// Rows of runs or of calls. A column is made only when it is asked for.
#pragma once

#include <functional>
#include <map>
#include <sideband/call_stacks.hpp>
#include <sideband/lookup_cache.hpp>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

namespace ptsb::python {

// Numbers what columns refer to. A number holds for all chunks of one flow.
class Numbering {
 public:
  std::uint32_t number(const Thread& thread);
  std::uint32_t number(const Block* block);
  std::uint32_t number(const Function* function);
  std::uint32_t number(const CodePoint& site);

  std::vector<Thread> threads;
  std::vector<const Block*> blocks;
  std::vector<const Function*> functions;
  std::vector<CodePoint> sites;

 private:
  std::map<std::tuple<std::uint32_t, Pid, Tid, std::string_view>, std::uint32_t> thread_numbers_;
  std::unordered_map<const Block*, std::uint32_t> block_numbers_;
  LookupCache<std::uint32_t> recent_blocks_;
  std::unordered_map<const Function*, std::uint32_t> function_numbers_;
  std::map<std::tuple<Address, const CodeFile*, std::uint64_t, Pid>, std::uint32_t> site_numbers_;
};

// Consecutive rows from one batch.
struct Stretch {
  std::size_t rows = 0;
  Thread thread;
  Cpu cpu = no_cpu;
  Address next{};
  Doubt doubt = Doubt::none;
  bool kernel = false;
  bool after_gap = false;
};

struct CallRow {
  Thread thread;
  const Function* function = nullptr;
  const Function* caller = nullptr;
  CodePoint site;
  Moment begin, end;
  std::uint32_t depth = 0;
  Frame::Kind kind = Frame::Kind::call;
  CallObserver::Exit exit = CallObserver::Exit::returned;
  bool uncertain = false;
  bool has_gap = false;
};

struct Mark {
  std::size_t row = 0;  // that it comes before
  Item item;            // an event or a gap
};

// It has runs or calls, and points into its Flow.
struct Chunk {
  // Gives room for one value in each row. `format` is that of Python's struct module.
  using Allocate = std::function<void*(char format, std::size_t bytes)>;

  std::vector<Run> runs;
  std::vector<Stretch> stretches;
  std::vector<CallRow> calls;
  std::vector<Mark> marks;

  [[nodiscard]] std::size_t rows() const { return runs.size() + calls.size(); }
  [[nodiscard]] std::size_t uncertain_rows() const;
  // Both throw std::invalid_argument for an unknown name.
  void run_column(std::string_view name, Numbering& numbering, const Allocate& allocate) const;
  void call_column(std::string_view name, Numbering& numbering, const Allocate& allocate) const;
};

}  // namespace ptsb::python
