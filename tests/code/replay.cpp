#include "replay.hpp"

#include <boost/test/unit_test.hpp>
#include <sstream>

#include "sideband/flow.hpp"

namespace ptsb::test {
namespace {

Replayed replay_with(const Recording& recording, Walker walker) {
  Replayed replayed;
  Flow flow(recording, {.walker = walker, .jobs = 1});
  while (const Item* item = flow.next()) {
    if (const auto* gap = std::get_if<Gap>(item)) {
      replayed.gaps.insert(std::string(name(gap->cause)) + ' ' + gap->file);
    } else if (const auto* batch = std::get_if<Batch>(item)) {
      auto& flows = batch->doubt == Doubt::none ? replayed.sure : replayed.doubtful;
      for (const Run& run : batch->runs) {
        for_each_instruction(run, [&](Address address, Bytes) {
          flows[batch->place.thread.tid].push_back(raw(address));
        });
      }
    }
  }
  replayed.warnings = recording.warnings();
  return replayed;
}

void expect_flow(const Replayed& replayed, const std::string& truth) {
  BOOST_TEST(flows_text(replayed.sure) == truth);
  BOOST_TEST(flows_text(replayed.doubtful) == flows_text({}));
  for (const std::string& gap : replayed.gaps) BOOST_ERROR("gap: " + gap);
}

}  // namespace

std::string flows_text(const std::map<Tid, std::vector<std::uint64_t>>& flows) {
  std::ostringstream text;
  for (const auto& [tid, addresses] : flows) {
    text << '\n' << std::dec << raw(tid) << ':' << std::hex;
    for (const std::uint64_t address : addresses) text << ' ' << address;
  }
  return text.str();
}

void Replay::record(synth::Story& story) {
  output = story.finish();
  std::filesystem::remove_all(scratch / "perf.data");
  output.save(scratch.path());
}

Replayed Replay::decode() const {
  const Recording recording = Recording::open(scratch / "perf.data", search).value();
  Replayed replayed = replay_with(recording, Walker::graph);
  const Replayed reference = replay_with(recording, Walker::libipt);
  BOOST_TEST(flows_text(replayed.sure) == flows_text(reference.sure));
  BOOST_TEST(replayed.gaps == reference.gaps);
  return replayed;
}

std::string Replay::truth(const std::function<bool(std::uint64_t)>& wanted) const {
  std::map<Tid, std::vector<std::uint64_t>> flows;
  for (const synth::Executed& one : output.executed) {
    if (!wanted || wanted(raw(one.address))) flows[one.tid].push_back(raw(one.address));
  }
  BOOST_TEST(!flows.empty());
  return flows_text(flows);
}

void Replay::expect_exact() const {
  expect_flow(decode(), truth());
  BOOST_TEST_CONTEXT("packed") {
    const Scratch elsewhere;
    const Outcome packed = run("pack -o " + elsewhere / "pack");
    BOOST_REQUIRE_MESSAGE(std::filesystem::exists(elsewhere / "pack"), packed.err);
    const Recording recording = Recording::open(elsewhere / "pack").value();
    expect_flow(replay_with(recording, Walker::graph), truth());
  }
}

Outcome Replay::run(const std::string& command) const {
  std::string line = "ptsb " + command + ' ' + scratch / "perf.data";
  for (const auto& [option, path] : {std::pair{" --sysroot ", search.sysroot},
                                     {" --buildid-dir ", search.build_id_dir},
                                     {" --kcore ", search.kcore},
                                     {" --vmlinux ", search.vmlinux},
                                     {" --core ", search.core}}) {
    if (!path.empty()) line += option + path;
  }
  for (const std::string& sysroot : search.more_sysroots) line += " --sysroot " + sysroot;
  return shell(search.ignore_build_ids ? line + " --force" : line);
}

std::vector<std::pair<std::string, synth::Options>> timed_modes(bool per_thread, bool kernel) {
  std::vector<std::pair<std::string, synth::Options>> modes;
  for (const auto& [buffers, mode] : {std::pair{"per CPU", synth::Mode::per_cpu},
                                      {"CPU-wide", synth::Mode::cpu_wide},
                                      {"per thread", synth::Mode::per_thread}}) {
    if (mode == synth::Mode::per_thread && !per_thread) continue;
    for (const auto& [packets, timing] :
         {std::pair{", MTC", synth::Timing::mtc}, {", CYC", synth::Timing::cyc}}) {
      modes.emplace_back(std::string(buffers) + packets,
                         synth::Options{.mode = mode, .kernel = kernel, .timing = timing});
    }
  }
  return modes;
}

}  // namespace ptsb::test
