// Flow::fold(), and the counts of blocks and edges that it makes.
#include <fmt/format.h>

#include <boost/test/unit_test.hpp>
#include <set>

#include "programs.hpp"
#include "sideband/edge_counts.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {
namespace {

// Each batch and gap as text, by its position.
struct Transcripts {
  void add(const Item& item, std::uint64_t position) { transcribe(item, by_position[position]); }
  void merge(Transcripts&& other) { by_position.merge(other.by_position); }
  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& entry : by_position) all += entry.second;
    return all;
  }

  std::map<std::uint64_t, std::string> by_position;
};

// Each batch's comm and count.
template <bool joins>
struct Batches {
  static constexpr bool joins_batches = joins;

  void add(const Item& item, std::uint64_t) {
    const Batch& batch = std::get<Batch>(item);
    words.push_back(fmt::format("{}:{}", batch.place.thread.comm, batch.instructions));
  }
  void merge(Batches&& other) { words.insert(words.end(), other.words.begin(), other.words.end()); }

  Words words;
};

// Gaps are "-", and uncertain flow has a "?".
struct JoinedBatches {
  static constexpr bool joins_batches = true;

  void add(const Item& item, std::uint64_t) {
    const auto* batch = std::get_if<Batch>(&item);
    text += batch == nullptr
                ? "- "
                : fmt::format("{}{} ", batch->instructions, batch->doubt == Doubt::none ? "" : "?");
  }
  void merge(JoinedBatches&& other) { text += other.text; }

  std::string text;
};

// Thread 100 calls a function that makes a system call, and does so twelve times before and after
// something else happens. A round has four instructions, and the first has two.
struct Interlude : Launched {
  static constexpr std::uint64_t usual = 0x5000, missing = 0x6000, mremap = 0x7000, nested = 0x8000;

  Interlude() : Launched("ffd0 ebfc", {.psb_period = 1 << 16}) {
    thread.maps(usual, "/usual", hex("0f05 c3"))
        .maps({.address = missing, .name = "/missing", .code = hex("0f05 c3"), .saved = false})
        .maps(mremap, "/mremap", hex("b819000000 0f05 c3"))
        .maps(nested, "/nested", hex("e801000000 c3 0f05 c3"))
        .maps({.address = 0x9000, .code = hex("c3")});
    makes_calls();
  }
  void makes_calls() {
    for (int round = 0; round < 12; ++round) thread.runs("", {usual});
  }
  std::string joined_batches() {
    makes_calls();
    const Saved saved(story.finish());
    decode(saved.open());
    return Flow(saved.open(), {.counts_only = true, .jobs = 1}).fold<JoinedBatches>().text;
  }
};

// The batches and gaps among the next `count` items.
std::string transcript_of_next(Flow& flow, std::size_t count = SIZE_MAX) {
  std::string text;
  for (const Item* item = nullptr; count != 0 && (item = flow.next()) != nullptr; --count) {
    if (!std::holds_alternative<Event>(*item)) transcribe(*item, text);
  }
  return text;
}

// Such as "/a+1>/a+0=7", with uncertain counts in brackets.
Words words_of(const std::vector<EdgeCount>& edges) {
  const auto text_of = [](FilePosition position) {
    return position.file != nullptr ? fmt::format("{}+{:x}", position.file->name, position.offset)
                                    : "?";
  };
  Words words;
  for (const auto& [from, to, ending, count] : edges) {
    words.push_back(fmt::format("{}>{}={}", text_of(from), text_of(to), count.certain) +
                    (count.uncertain != 0 ? fmt::format("[{}]", count.uncertain) : ""));
  }
  return words;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(folding)

BOOST_AUTO_TEST_CASE(gives_each_batch_and_gap_that_next_would) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) BOOST_TEST_CONTEXT("seed " << seed) {
      const Saved saved(random_story(seed, random_options(seed), {.losses = seed % 2 == 0}));
      const Recording recording = saved.open();
      Flow in_order(recording, {.jobs = 1});
      const std::string expected = transcript_of_next(in_order);

      Flow flow(recording, {.jobs = static_cast<unsigned>(seed % 3 + 1)});
      const std::string start = transcript_of_next(flow, seed / 2 * 3);
      BOOST_TEST((start + flow.fold<Transcripts>().text() == expected));
      BOOST_TEST(flow.completeness().instructions == in_order.completeness().instructions);
      BOOST_TEST(flow.next() == nullptr);
    }
}

BOOST_AUTO_TEST_CASE(goes_on_wherever_next_stopped) {
  const Saved saved(random_story(4, {.cpus = 2}, {.turns = 12, .lost_records = true}));
  const Recording recording = saved.open();
  Flow in_order(recording, {.jobs = 1});
  const std::string expected = transcript_of_next(in_order);
  for (std::size_t count = 0;; ++count) {
    Flow flow(recording, {.sideband_events = true, .jobs = 1});
    const std::string start = transcript_of_next(flow, count);
    BOOST_TEST_REQUIRE((start + flow.fold<Transcripts>().text() == expected), "after " << count);
    if (start == expected) break;
  }
}

BOOST_AUTO_TEST_CASE(joins_counted_batches_only_for_a_value_that_asks) {
  Launched a(rounds, {.psb_period = 1 << 16});
  for (int round = 0; round < 20; ++round) a.thread.runs("T");
  a.thread.renames("b");
  for (int round = 0; round < 10; ++round) a.thread.runs("T");
  const Saved saved(a.story.finish());
  const auto flow = [&] { return Flow(saved.open(), {.counts_only = true, .jobs = 1}); };
  BOOST_TEST(flow().fold<Batches<false>>().words.size() == 30U);
  const Words joined{"a:2", "a:57", "b:3", "b:27"};
  BOOST_TEST(flow().fold<Batches<true>>().words == joined);
}

BOOST_FIXTURE_TEST_CASE(a_joined_batch_returns_from_calls_made_before_a_system_call, Interlude) {
  thread.runs("", {nested}).renames("b");
  BOOST_TEST(joined_batches() == "2 49 5 44 ");
}

BOOST_FIXTURE_TEST_CASE(a_joined_batch_ends_where_the_thread_resumes_elsewhere, Interlude) {
  thread.starts_at(0x1000).runs("", {usual});
  BOOST_TEST(joined_batches() == "2 44 2 48 ");
}

BOOST_FIXTURE_TEST_CASE(a_joined_batch_ends_at_missing_code, Interlude) {
  thread.runs("", {missing}).renames("b");
  BOOST_TEST(joined_batches().starts_with("2 44 3 - "));
}

BOOST_FIXTURE_TEST_CASE(a_joined_batch_ends_at_an_mremap, Interlude) {
  thread.runs("", {mremap});
  BOOST_TEST(joined_batches() == "2 44 5 48? ");
}

BOOST_FIXTURE_TEST_CASE(a_joined_batch_follows_code_that_is_replaced, Interlude) {
  story.waits(5000);
  thread.maps(usual, "/longer", hex("0f05 90 c3"));
  story.waits(5000);
  BOOST_TEST(joined_batches() == "2 104 ");
}

BOOST_AUTO_TEST_CASE(a_failure_on_any_job_reaches_the_caller) {
  struct Failing {
    static void add(const Item&, std::uint64_t) { throw std::out_of_range("full"); }
    static void merge(Failing&&) {}
  };
  Launched a(spinner);
  a.thread.runs(turns(3)).exits();
  const Saved saved(a.story.finish());
  Flow flow(saved.open(), {.jobs = 3});
  BOOST_CHECK_THROW(flow.fold<Failing>(), std::out_of_range);
  BOOST_CHECK_THROW(flow.next(), std::out_of_range);
}

BOOST_AUTO_TEST_CASE(edges_are_counted_across_psbs_pieces_and_jobs) {
  constexpr std::uint64_t rounds_taken = 200'000;
  Launched a(spinner, {.psb_period = 256});
  a.thread.runs(turns(rounds_taken)).runs(turns(5)).exits();
  const Saved saved(a.story.finish());
  Flow flow(saved.open(), {.jobs = 3});
  const auto counts = flow.fold<EdgeCounts>();
  const Words expected{"/a+1>/a+0=200005", "/a+1>/a+3=2", "/a+3>?=2", "/a+5>/a+0=1"};
  BOOST_TEST(words_of(counts.edges()) == expected);

  std::map<std::uint64_t, std::uint64_t> by_instruction;
  for (const auto& [block, count] : counts.blocks()) {
    for_each_instruction({Address{block->offset}, block, {}}, [&, ran = count](Address at, Bytes) {
      by_instruction[raw(at)] += ran.certain;
    });
  }
  const decltype(by_instruction) ran{{0, rounds_taken + 7}, {1, rounds_taken + 7}, {3, 2}, {5, 1}};
  BOOST_TEST((by_instruction == ran));
}

BOOST_AUTO_TEST_CASE(edges_are_those_of_the_true_flow) {
  // Only branches: two conditional ones, a call and its return, an indirect jump and a direct one.
  Launched a("7402 7505 e804000000 ffe0 ebf3 c3", {.cpus = 2, .psb_period = 128});
  for (std::uint32_t turn = 0; turn < 20; ++turn)
    a.thread.on(turn % 2).wanders(997, {0x1000, 0x100b});
  const synth::Output output = a.story.finish();
  const Addresses flow = output.flows().at(Tid{100});
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> expected, counted;
  for (std::size_t i = 1; i < flow.size(); ++i) ++expected[{flow[i - 1], flow[i]}];

  const Saved saved(output);
  Flow decoded(saved.open(), {.jobs = 2});
  const auto counts = decoded.fold<EdgeCounts>();
  for (const EdgeCount& edge : counts.edges()) {
    counted[{0x1000 + edge.from.offset, 0x1000 + edge.to.offset}] = edge.count.certain;
  }
  // The trace also says where the last branch led.
  const auto surplus = std::ranges::find_if(
      counted, [&](const auto& edge) { return edge.second != expected[edge.first]; });
  BOOST_TEST_REQUIRE((surplus != counted.end() && surplus->first.first == flow.back()));
  --surplus->second;
  BOOST_TEST((counted == expected));
}

BOOST_AUTO_TEST_CASE(edges_add_up_over_processes_wherever_the_files_lie) {
  Story story;
  for (const std::uint32_t pid : {1U, 2U}) {
    const std::uint64_t plugin = 0x5000ULL * pid;
    story.launches(pid, "host")
        .maps(0x1000ULL * pid, "/host", hex(plugin_host))
        .maps(plugin, "/plugin", hex("90 c3"))
        .runs("", {plugin + 1})
        .exits();
  }
  const Saved saved(story.finish());
  Flow flow(saved.open());
  const Words expected{"/host+0>/plugin+1=2", "/host+2>?=2", "/plugin+1>/host+2=2"};
  BOOST_TEST(words_of(flow.fold<EdgeCounts>().edges()) == expected);
}

BOOST_AUTO_TEST_CASE(uncertain_edges_are_counted_apart) {
  Launched a(spinner);
  a.thread.runs(turns(2)).runs(turns(1)).exits();
  const Saved saved(a.story.finish());
  Flow flow(saved.open());
  EdgeCounts counts;
  Doubt doubt = Doubt::none;
  while (const Item* item = flow.next()) {
    if (!std::holds_alternative<Batch>(*item)) continue;
    Batch batch = std::get<Batch>(*item);
    batch.doubt = std::exchange(doubt, Doubt::thread);
    counts.add(batch);
  }
  const Words expected{"/a+1>/a+0=2[1]", "/a+1>/a+3=1[1]", "/a+3>?=1[1]", "/a+5>/a+0=0[1]"};
  BOOST_TEST(words_of(counts.edges()) == expected);
}

BOOST_AUTO_TEST_CASE(all_jobs_share_one_block) {
  Launched a(spinner);
  a.thread.runs(turns(600'000)).exits();
  const Saved saved(a.story.finish());
  std::set<const Block*> loops;
  for (Flow flow(saved.open(), {.jobs = 4}); const Item* item = flow.next();) {
    const auto* batch = std::get_if<Batch>(item);
    if (batch != nullptr && batch->runs.size() > 2) loops.insert(batch->runs[1].block);
  }
  BOOST_TEST(loops.size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
