#include "decoded.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <set>

#include "pevent/reader.hpp"

#include "sideband/edge_counts.hpp"

namespace ptsb::test {

Addresses Decoded::flow(std::uint32_t tid) const {
  const auto found = flows.find(Tid{tid});
  return found != flows.end() ? found->second : Addresses{};
}

std::string Decoded::listing(synth::Given<Tid> tid) const {
  const Addresses addresses = flow(raw(tid.value));
  const auto own = notes.find(tid.value);
  auto words = own != notes.end() ? own->second : std::multimap<std::size_t, std::string>{};
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    words.emplace(i, fmt::format("{:x}", addresses[i]));
  }
  std::string text;
  for (const auto& word : words) text += (text.empty() ? "" : " ") + word.second;
  return text;
}

std::string Decoded::gap_list() const {
  std::string text;
  for (const Gap& gap : gaps) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ", name(gap.cause),
                        static_cast<int>(gap.place.thread.tid));
  }
  return text;
}

std::string Decoded::event_list() const {
  using Kind = Event::Kind;
  std::string text;
  std::set<std::uint32_t> with_frequency;
  for (const Event& event : events) {
    if (event.kind == Kind::enabled || event.kind == Kind::disabled) continue;
    if (event.kind == Kind::frequency && with_frequency.insert(event.place.buffer).second) continue;
    text += fmt::format("{}{}", text.empty() ? "" : " ", name(event.kind));
    if (event.from) text += fmt::format(":{:x}", raw(*event.from));
    if (event.to) text += fmt::format(">{:x}", raw(*event.to));
    if (event.value != 0) text += fmt::format("={:x}", event.value);
  }
  return text;
}

std::vector<Event> Decoded::events_of(Event::Kind kind) const {
  std::vector<Event> found;
  std::copy_if(events.begin(), events.end(), std::back_inserter(found),
               [&](const Event& event) { return event.kind == kind; });
  return found;
}

bool Decoded::complete() const {
  return doubts.empty() && std::all_of(gaps.begin(), gaps.end(), [](const Gap& gap) {
           return gap.cause == GapCause::snapshot_edge;
         });
}

void transcribe(const Item& item, std::string& out) {
  const auto address = [](std::optional<Address> at) { return raw(at.value_or(Address{})); };
  const Place& place = std::visit([](auto& any) -> const Place& { return any.place; }, item);
  const std::string who = fmt::format("{} {} cpu {} ", place.thread.comm, raw(place.thread.tid),
                                      static_cast<int>(place.cpu));
  if (const auto* batch = std::get_if<Batch>(&item)) {
    for (const Run& run : batch->runs) {
      out += who + fmt::format("{:x}+{} at {} {}\n", raw(run.address), run.block->count,
                               raw(run.time), name(batch->doubt));
    }
  } else if (const auto* event = std::get_if<Event>(&item)) {
    out += who + fmt::format("{} {:x} {:x} {}\n", name(event->kind), address(event->from),
                             address(event->to), event->value);
  } else {
    const Gap& gap = std::get<Gap>(item);
    out += who + fmt::format("# {} {:x} {} {}\n", name(gap.cause), address(gap.address), gap.file,
                             gap.detail);
  }
}

Decoded decode(const Recording& recording, const FlowOptions& options) {
  Decoded decoded;
  const auto note = [&](Tid tid, std::string word) {
    decoded.notes[tid].emplace(decoded.times[tid].size(), std::move(word));
  };
  Flow flow(recording, options);
  while (const Item* item = flow.next()) {
    transcribe(*item, decoded.transcript);
    if (const auto* event = std::get_if<Event>(item)) decoded.events.push_back(*event);
    if (const auto* gap = std::get_if<Gap>(item)) {
      decoded.gaps.push_back(*gap);
      note(gap->place.thread.tid, fmt::format("#{}", name(gap->cause)));
      const Tid tid = gap->place.thread.tid;
      decoded.parts.push_back({tid, gap->place.cpu, {}, tid == no_tid});
    }
    const auto* batch = std::get_if<Batch>(item);
    if (batch == nullptr) continue;
    const Tid tid = batch->place.thread.tid;
    if (batch->doubt != Doubt::none) note(tid, fmt::format("[{}", name(batch->doubt)));
    Addresses addresses;
    for (const Run& run : batch->runs) {
      for_each_instruction(run, [&](Address address, Bytes) { addresses.push_back(raw(address)); });
      decoded.times[tid].insert(decoded.times[tid].end(), run.block->count, run.time);
    }
    if (addresses.size() != batch->instructions) BOOST_ERROR("a batch miscounts its instructions");
    decoded.flows[tid].insert(decoded.flows[tid].end(), addresses.begin(), addresses.end());
    if (batch->doubt != Doubt::none) {
      decoded.doubts.push_back(batch->doubt);
      note(tid, "]");
      const bool thread_unknown =
          tid == no_tid || batch->doubt == Doubt::thread || batch->doubt == Doubt::sideband_lost;
      decoded.parts.push_back({tid, batch->place.cpu, {}, thread_unknown});
    } else {
      decoded.certain[tid].insert(decoded.certain[tid].end(), addresses.begin(), addresses.end());
      if (!addresses.empty())
        decoded.parts.push_back({tid, batch->place.cpu, std::move(addresses)});
    }
  }
  decoded.progress = flow.progress();
  return decoded;
}

namespace {

struct Total {
  std::uint64_t instructions = 0, certain = 0, gaps = 0;
  bool operator==(const Total&) const = default;
};

struct Totals {
  static constexpr bool joins_batches = true;

  void add(const Item& item, std::uint64_t) {
    if (const auto* gap = std::get_if<Gap>(&item)) ++by_tid[gap->place.thread.tid].gaps;
    if (const auto* batch = std::get_if<Batch>(&item)) {
      Total& total = by_tid[batch->place.thread.tid];
      total.instructions += batch->instructions;
      total.certain += batch->doubt == Doubt::none ? batch->instructions : 0;
    }
  }
  static void merge(Totals&&) { BOOST_ERROR("one job has nothing to merge"); }

  std::map<Tid, Total> by_tid;
};

std::map<Tid, Total> totals_of(const Recording& recording) {
  return Flow(recording, {.counts_only = true, .jobs = 1}).fold<Totals>().by_tid;
}

std::map<Tid, Total> totals_in(const Decoded& decoded) {
  std::map<Tid, Total> totals;
  for (const auto& [tid, flow] : decoded.flows) totals[tid].instructions = flow.size();
  for (const auto& [tid, flow] : decoded.certain) totals[tid].certain = flow.size();
  for (const Gap& gap : decoded.gaps) ++totals[gap.place.thread.tid].gaps;
  return totals;
}

bool counts_edges_alike(const Recording& recording) {
  Flow listed(recording, {.jobs = 1}), folded(recording, {.jobs = 1});
  EdgeCounts of_runs;
  while (const Item* item = listed.next()) of_runs.add(*item);
  return std::ranges::equal(of_runs.edges(), folded.fold<EdgeCounts>().edges(),
                            [](const EdgeCount& a, const EdgeCount& b) {
                              return a.from == b.from && a.to == b.to && a.count == b.count;
                            });
}

}  // namespace

Decoded decode(const Recording& recording) {
  Decoded graph = decode(recording, {.jobs = 1});
  const Decoded reference = decode(recording, {.walker = Walker::libipt, .jobs = 1});
  const auto [ours, theirs] =
      std::mismatch(graph.transcript.begin(), graph.transcript.end(), reference.transcript.begin(),
                    reference.transcript.end());
  if (ours != graph.transcript.end() || theirs != reference.transcript.end()) {
    const auto from = static_cast<std::size_t>(std::max(ours - graph.transcript.begin() - 200, 0L));
    BOOST_ERROR("the walkers differ:\n"
                << graph.transcript.substr(from, 400) << "\nlibipt:\n"
                << reference.transcript.substr(from, 400));
  }
  if (totals_of(recording) != totals_in(graph)) BOOST_ERROR("counting gives other totals");
  if (!counts_edges_alike(recording)) BOOST_ERROR("folding gives other edges than the runs");
  return graph;
}

RawRecording raw_recording(const synth::Output& output) {
  const pevent::TimeConv& clock = output.options.clock;
  RawRecording raw{.records = output.initial_records,
                   .sample_type = output.sample_type,
                   .time_shift = static_cast<std::uint16_t>(clock.time_shift),
                   .time_mult = static_cast<std::uint32_t>(clock.time_mult),
                   .time_zero = clock.time_zero};
  for (const auto& buffer : output.buffers) {
    raw.buffers.push_back({buffer.trace, buffer.cpu, buffer.tid, buffer.records});
  }
  return raw;
}

std::vector<pevent::Record> records_of(const synth::Output& output, pevent::RecordType type) {
  std::vector<pevent::Record> found;
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  for (pevent::Record record : reader.records()) {
    record.event = nullptr;  // these two are the reader's
    record.file = {};
    if (record.type == type) found.push_back(record);
  }
  return found;
}

Decoded decode_exactly(const synth::Output& output) {
  Decoded decoded = decode(output);
  BOOST_TEST((decoded.flows == output.flows()), decoded.transcript.substr(0, 2000));
  BOOST_TEST(decoded.complete(), decoded.transcript.substr(0, 2000));
  return decoded;
}

bool is_subsequence(const Addresses& part, const Addresses& whole) {
  auto at = whole.begin();
  for (const std::uint64_t address : part) {
    at = std::find(at, whole.end(), address);
    if (at == whole.end()) return false;
    ++at;
  }
  return true;
}

}  // namespace ptsb::test
