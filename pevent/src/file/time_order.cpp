// Records in time order, by an external merge sort of their positions. Sorting by FINISHED_ROUND
// would need no temporary file, but directories and simpleperf have no rounds, and some records
// arrive later than the rounds promise.
#include <algorithm>
#include <cstring>
#include <functional>
#include <queue>
#include <tuple>

#include "file/file_order.hpp"
#include "record/wire.hpp"
#include "support/output_file.hpp"

namespace pevent {
namespace {

constexpr std::size_t keys_in_a_run = std::size_t{128} * 1024;

// Equal times stay in file order.
struct SortKey {
  Time time;
  RecordPosition position;
  bool operator<(const SortKey& other) const {
    return std::tie(time, position.part, position.offset, position.inner) <
           std::tie(other.time, other.position.part, other.position.offset, other.position.inner);
  }
};

std::optional<Time> time_of(const Record& record) {
  const auto id = sample_id(record);
  if (!id || !is_set(id->time)) return {};
  return id->time;
}

class TimeOrder final : public RecordStream::Source {
 public:
  TimeOrder(const Reader::State& state, Views views)
      : untimed_(state, Views::fleeting_without_trace), loader_(state, views) {}

  Result<void> sort(const Reader::State& state) {
    auto file = support::OutputFile::temporary();
    if (!file) return file.error();
    std::vector<SortKey> keys;
    const auto write_run = [&] {
      std::sort(keys.begin(), keys.end());
      const std::size_t size = keys.size() * sizeof(SortKey);
      runs_.push_back({file->size(), file->size() + size, PageTrimmer(keys_, 256 << 10)});
      file->write(Bytes(reinterpret_cast<const std::uint8_t*>(keys.data()), size));
      keys.clear();
    };
    FileOrder all(state, Views::fleeting_without_trace);
    while (const Record* record = all.next()) {
      if (const auto time = time_of(*record)) keys.push_back({*time, all.position()});
      if (keys.size() == keys_in_a_run) write_run();
    }
    write_run();

    auto mapped = file->map();
    if (!mapped) return mapped.error();
    keys_ = std::move(*mapped);
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      advance(run);
      runs_[run].trimmer.trim();
    }
    return {};
  }

  const Record* next() override {
    while (const Record* record = untimed_.next()) {
      if (!time_of(*record)) return loader_.load(untimed_.position());
    }
    if (heads_.empty()) return nullptr;
    const auto [key, run] = heads_.top();
    heads_.pop();
    advance(run);
    return loader_.load(key.position);
  }

  [[nodiscard]] Bytes stored(Bytes part) const override { return loader_.stored(part); }

 private:
  struct Run {
    std::uint64_t next, end;
    PageTrimmer trimmer;
  };
  using Head = std::pair<SortKey, std::size_t>;

  void advance(std::size_t index) {
    Run& run = runs_[index];
    if (run.next == run.end) return run.trimmer.trim();
    SortKey key{};
    std::memcpy(&key, &keys_.bytes()[run.next], sizeof key);
    run.trimmer.passed(run.next, sizeof key);
    run.next += sizeof key;
    heads_.emplace(key, index);
  }

  FileOrder untimed_;
  RecordLoader loader_;
  support::MappedFile keys_;
  std::vector<Run> runs_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
};

}  // namespace

Result<std::unique_ptr<RecordStream::Source>> time_order(const Reader::State& state, Views views) {
  auto source = std::make_unique<TimeOrder>(state, views);
  if (auto sorted = source->sort(state); !sorted) return sorted.error();
  return std::unique_ptr<RecordStream::Source>(std::move(source));
}

}  // namespace pevent
