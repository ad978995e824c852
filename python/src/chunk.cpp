#include "chunk.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace ptsb::python {
namespace {

template <class Numbers, class Entry>
std::uint32_t number_in(Numbers& numbers, const typename Numbers::key_type& key,
                        std::vector<Entry>& entries, const Entry& entry) {
  const auto [found, is_new] = numbers.try_emplace(key, static_cast<std::uint32_t>(entries.size()));
  if (is_new) entries.push_back(entry);
  return found->second;
}

// Ids are signed, so that "none" is -1, as in perf.
template <class Id>
std::int32_t signed_id(Id id) {
  return static_cast<std::int32_t>(raw(id));
}

template <class Cell>
Cell* allocate_cells(const Chunk::Allocate& allocate, std::size_t rows) {
  constexpr char format = std::is_same_v<Cell, bool>           ? '?'
                          : std::is_same_v<Cell, std::int32_t> ? 'i'
                          : sizeof(Cell) == 1                  ? 'B'
                          : sizeof(Cell) == 4                  ? 'I'
                                                               : 'Q';
  return static_cast<Cell*>(allocate(format, rows * sizeof(Cell)));
}

template <class Row, class Get>
void fill_column(const std::vector<Row>& rows, const Chunk::Allocate& allocate, Get get) {
  std::ranges::transform(rows, allocate_cells<decltype(get(rows[0]))>(allocate, rows.size()), get);
}

}  // namespace

std::uint32_t Numbering::number(const Thread& thread) {
  return number_in(thread_numbers_, {thread.serial, thread.pid, thread.tid, thread.comm}, threads,
                   thread);
}

std::uint32_t Numbering::number(const Block* block) {
  return recent_blocks_.get(block, {},
                            [&] { return number_in(block_numbers_, block, blocks, block); });
}

std::uint32_t Numbering::number(const Function* function) {
  return number_in(function_numbers_, function, functions, function);
}

std::uint32_t Numbering::number(const CodePoint& site) {
  return number_in(site_numbers_, {site.address, site.file, site.offset, site.process}, sites,
                   site);
}

std::size_t Chunk::uncertain_rows() const {
  std::size_t count = 0;
  for (const Stretch& stretch : stretches) count += stretch.doubt == Doubt::none ? 0 : stretch.rows;
  for (const CallRow& call : calls) count += call.uncertain ? 1 : 0;
  return count;
}

void Chunk::run_column(std::string_view name, Numbering& numbering,
                       const Allocate& allocate) const {
  const auto each = [&](auto get) { fill_column(runs, allocate, get); };
  const auto spread = [&](auto get) {
    auto* cell = allocate_cells<decltype(get(stretches[0]))>(allocate, runs.size());
    for (const Stretch& stretch : stretches) cell = std::fill_n(cell, stretch.rows, get(stretch));
  };
  if (name == "address") return each([](const Run& run) { return run.address; });
  if (name == "time") return each([](const Run& run) { return run.time; });
  // numpy sums narrower numbers more slowly, as it widens them first.
  if (name == "instructions")
    return each([](const Run& run) -> std::uint64_t { return run.block->count; });
  if (name == "size") return each([](const Run& run) -> std::uint32_t { return run.block->size; });
  if (name == "ending") return each([](const Run& run) { return run.block->ending; });
  if (name == "block") return each([&](const Run& run) { return numbering.number(run.block); });
  if (name == "thread") return spread([&](const Stretch& s) { return numbering.number(s.thread); });
  if (name == "pid") return spread([](const Stretch& s) { return signed_id(s.thread.pid); });
  if (name == "tid") return spread([](const Stretch& s) { return signed_id(s.thread.tid); });
  if (name == "cpu") return spread([](const Stretch& s) { return signed_id(s.cpu); });
  if (name == "doubt") return spread([](const Stretch& s) { return s.doubt; });
  if (name == "kernel") return spread([](const Stretch& s) { return s.kernel; });
  if (name == "after_gap") {
    bool* cell = allocate_cells<bool>(allocate, runs.size());
    for (const Stretch& stretch : stretches) {
      *cell = stretch.after_gap;
      cell = std::fill_n(cell + 1, stretch.rows - 1, false);
    }
  } else if (name == "target") {
    auto* cell = allocate_cells<Address>(allocate, runs.size());
    const Run* first = runs.data();
    for (const Stretch& stretch : stretches) {
      for (std::size_t row = 1; row < stretch.rows; ++row) *cell++ = first[row].address;
      *cell++ = stretch.next;
      first += stretch.rows;
    }
  } else {
    throw std::invalid_argument("runs have no column " + std::string(name));
  }
}

void Chunk::call_column(std::string_view name, Numbering& numbering,
                        const Allocate& allocate) const {
  using Row = const CallRow&;
  const auto each = [&](auto get) { fill_column(calls, allocate, get); };
  if (name == "thread") return each([&](Row call) { return numbering.number(call.thread); });
  if (name == "pid") return each([](Row call) { return signed_id(call.thread.pid); });
  if (name == "tid") return each([](Row call) { return signed_id(call.thread.tid); });
  if (name == "function") return each([&](Row call) { return numbering.number(call.function); });
  if (name == "caller") return each([&](Row call) { return numbering.number(call.caller); });
  if (name == "site") return each([&](Row call) { return numbering.number(call.site); });
  if (name == "depth") return each([](Row call) { return call.depth; });
  if (name == "begin") return each([](Row call) { return call.begin.time; });
  if (name == "end") return each([](Row call) { return std::max(call.begin.time, call.end.time); });
  if (name == "instructions")
    return each([](Row call) { return call.end.instructions - call.begin.instructions; });
  if (name == "off_cpu")
    return each([](Row call) { return call.end.off_cpu - call.begin.off_cpu; });
  if (name == "kind") return each([](Row call) { return call.kind; });
  if (name == "exit") return each([](Row call) { return call.exit; });
  if (name == "uncertain") return each([](Row call) { return call.uncertain; });
  if (name == "has_gap") return each([](Row call) { return call.has_gap; });
  throw std::invalid_argument("calls have no column " + std::string(name));
}

}  // namespace ptsb::python
