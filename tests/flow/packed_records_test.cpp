// Packing the frequent records must change neither them nor their order.
#include "timeline/packed_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace ptsb::test {
namespace {

std::string task_text(std::optional<model::Task> task) {
  return task ? fmt::format("{}/{}", raw(task->pid), raw(task->tid)) : "-";
}

std::string record_text(const flow::SidebandRecord& record) {
  std::string text = fmt::format(
      "#{} kind {} at {} tick {} cpu {} round {} offset {} by {}", record.logged,
      record.change.index(), raw(record.time.value_or(Time{1})), raw(record.timing.tick),
      raw(record.buffer.cpu), record.round, record.offset, task_text(record.task));
  if (const auto* switched = std::get_if<model::Switched>(&record.change)) {
    text += fmt::format(" {} {} {}", switched->out, task_text(switched->previous),
                        task_text(switched->next));
  } else if (const auto* written = std::get_if<model::TraceWritten>(&record.change)) {
    text += fmt::format(" {} {} {} {} {}", written->offset, written->size, written->truncated,
                        written->partial, written->overwrite);
  } else if (const auto* started = std::get_if<model::TraceStarted>(&record.change)) {
    text += task_text(started->task);
  }
  return text;
}

// Records of eight CPUs, in file order. Many have equal times, and a few have none or go back.
class RandomRecords {
 public:
  flow::SidebandRecord next() {
    if (one_in(30)) record_.buffer.cpu = Cpu{static_cast<std::uint32_t>(random_() % 8)};
    if (one_in(200)) ++record_.round;
    Time& clock = clocks_[raw(record_.buffer.cpu) % 8];
    clock = Time{one_in(100) ? raw(clock) / 2 : raw(clock) + random_() % 3 * 100};
    record_.time = one_in(100) ? std::nullopt : std::optional(clock);
    record_.logged += one_in(100) ? 2U : 1U;
    record_.offset += number();
    record_.task = other_task();
    record_.change = change();
    return record_;
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  std::uint64_t number() {
    const std::uint64_t bits = random_();
    return bits >> random_() % 64;
  }
  model::Task other_task() { return {static_cast<Pid>(number()), static_cast<Tid>(number())}; }
  model::Task task() { return one_in(2) ? record_.task : other_task(); }
  std::optional<model::Task> task_or_none() {
    return one_in(3) ? std::nullopt : std::optional(task());
  }
  model::Change change() {
    if (one_in(50)) return model::RecordsLost{1};
    if (one_in(3)) return model::TraceStarted{task()};
    if (one_in(2)) return model::Switched{one_in(2), task_or_none(), task_or_none()};
    return model::TraceWritten{number(), number(), one_in(2), one_in(2), one_in(2)};
  }

  std::mt19937_64 random_{1};
  std::vector<Time> clocks_{8, Time{1000}};
  flow::SidebandRecord record_{.buffer = {.cpu = Cpu{0}}, .logged = 0};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(packed_records)

BOOST_AUTO_TEST_CASE(records_come_back_as_they_were_by_time_and_then_in_file_order) {
  RandomRecords random;
  flow::Sideband sideband;
  flow::RecordPacker packer(sideband);
  std::vector<std::pair<flow::Tick, std::string>> expected;
  flow::Tick tick{};
  while (expected.size() < 10'000) {
    flow::SidebandRecord record = random.next();
    packer.add(record);
    if (record.time) tick = flow::Tick{raw(*record.time)};
    record.timing.tick = tick;
    expected.emplace_back(tick, record_text(record));
  }
  std::ranges::stable_sort(expected, {}, [](const auto& record) { return record.first; });
  BOOST_TEST(sideband.records.size() < expected.size() / 5);
  BOOST_TEST(sideband.blocks.size() > 1U);

  flow::put_in_order(sideband);
  flow::RecordsInOrder records(sideband);
  for (const auto& [at, text] : expected) {
    const flow::SidebandRecord* record = records.next();
    BOOST_REQUIRE(record != nullptr);
    BOOST_REQUIRE_EQUAL(record_text(*record), text);
  }
  BOOST_TEST(records.next() == nullptr);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
