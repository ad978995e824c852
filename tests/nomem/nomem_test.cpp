// Makes each allocation of a series of C calls fail in turn.
#include <cstdlib>
#include <new>

#include "c/stories.hpp"
#include "code/file_builders.hpp"
#include "ptsb-analysis.h"
#include "sideband/flow.hpp"

namespace {

// Per thread, so that only the calls under test fail. Negative: none fails.
thread_local long allocations_left = -1;

void* allocate(std::size_t size) noexcept {
  if (allocations_left >= 0 && allocations_left-- == 0) return nullptr;
  return std::malloc(size != 0 ? size : 1);
}

void* allocate_or_throw(std::size_t size) {
  void* block = allocate(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

void* operator new(std::size_t size) { return allocate_or_throw(size); }
void* operator new[](std::size_t size) { return allocate_or_throw(size); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
void operator delete[](void* block, std::size_t) noexcept { std::free(block); }

namespace ptsb::test {
namespace {

// Stops at the first call that fails.
struct Calls {
  int status = 0;
  std::uint64_t result = 0;
  bool operator()(int returned) { return (status = returned) == 0; }
};

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

// Some failures can be got round, but none may change the result in silence.
template <class Series>
void fail_each_allocation(const Series& series) {
  Calls unharmed;
  series(unharmed);
  BOOST_REQUIRE_EQUAL(unharmed.status, 0);
  BOOST_REQUIRE_NE(unharmed.result, 0);
  long failures = 0;
  for (long spared = 0;; ++spared) {
    Calls calls;
    allocations_left = spared;
    series(calls);
    if (std::exchange(allocations_left, -1) >= 0) break;
    if (calls.status == -pte_nomem) {
      ++failures;
    } else {
      BOOST_TEST((calls.status == 0 && calls.result == unharmed.result),
                 "allocation " << spared << " gave " << calls.status << ": " << ptsb_last_error());
    }
  }
  BOOST_TEST(failures > 20);
}

void offer_events(Calls& calls, pt_sb_session* session, const synth::Output& output, FILE* stream) {
  std::rewind(stream);
  for (const synth::Executed& step : output.executed) {
    if (step.cpu != pevent::Cpu{0}) continue;
    const pt_event event = enable_event(output, step);
    pt_image* image = nullptr;
    ptsb_mapping code{sizeof code};
    if (!calls(pt_sb_event(session, &image, &event, sizeof event, stream, ptsbp_verbose))) return;
    if (ptsb_session_mapping(session, 0x1000, &code) == 0 && code.path != nullptr) {
      calls.result += std::string_view(code.name).size();
    }
  }
  calls(pt_sb_dump(session, stream, ptsbp_compact, UINT64_MAX));
  calls.result += static_cast<std::uint64_t>(std::ftell(stream));
}

void count_instructions(Calls& calls, ptsb_recording* recording, std::uint32_t jobs = 1) {
  ptsb_flow* flow = nullptr;
  const ptsb_flow_options options{.size = sizeof options, .jobs = jobs};
  if (calls.status != 0 || !calls(ptsb_flow_alloc(&flow, recording, &options))) return;
  for (ptsb_item item{sizeof item}; calls(ptsb_flow_next(flow, &item));) calls.result += item.count;
  if (calls.status == -pte_eos) calls.status = 0;
  ptsb_flow_free(flow);
}

void analyse(Calls& calls, ptsb_recording* recording) {
  const ptsb_flow_options flow{.size = sizeof flow, .jobs = 1};
  const ptsb_ends_options for_ends{.size = sizeof for_ends, .flow = &flow};
  const ptsb_profile_options for_profile{.size = sizeof for_profile, .flow = &flow};
  ptsb_completeness result{sizeof result};
  ptsb_ends* ends = nullptr;
  ptsb_profile* profile = nullptr;
  if (calls.status == 0 && calls(ptsb_ends_alloc(&ends, recording, &for_ends, &result)) &&
      calls(ptsb_profile_alloc(&profile, recording, &for_profile, &result))) {
    calls.result += result.instructions;
  }
  ptsb_profile_free(profile);
  ptsb_ends_free(ends);
}

void use_recording(Calls& calls, ptsb_recording* recording, const synth::Output& output,
                   FILE* stream) {
  pt_sb_session* session = nullptr;
  pt_config config{sizeof config};
  if (calls.status == 0 && calls(ptsb_recording_config(recording, 0, &config)) &&
      calls(ptsb_recording_session(recording, 0, nullptr, &session))) {
    offer_events(calls, session, output, stream);
  }
  count_instructions(calls, recording);
  pt_sb_free(session);
}

// A virtual machine with a build id, which calls generated code and then the kernel.
synth::Output save_jit_story(const Scratch& folder) {
  constexpr std::uint64_t heap = 0x50000;
  const synth::Code generated = synth::hex("90 c3");
  synth::Story story({.kernel = true});
  story.kernel({.address = 0xffffffff9a000000, .code = synth::hex("90 480f07")});
  synth::Thread vm = story.launches(7, "vm");
  vm.maps({.address = 0x1000,
           .name = "/bin/vm",
           .code = synth::hex("ffd0 0f05 ebfa"),
           .build_id = synth::Code(20, 0xaa)});
  vm.maps({.address = 0x9000, .name = "/tmp/jit-7.dump"}).maps({.address = heap, .size = 0x1000});
  const pevent::Time compiled = story.waits(5000).now();
  story.waits(5000);
  vm.writes_code(heap, generated).runs("", {heap}).runs("", {heap});
  synth::Output output = story.finish();
  output.save(folder.path());
  JitdumpBuilder dump({.pid = 7});
  dump.load(output.tsc(compiled), heap, "f", std::string(pevent::as_text(generated)));
  folder.write("sysroot/tmp/jit-7.dump", dump.bytes());
  return output;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(failed_allocations, Scratch)

BOOST_AUTO_TEST_CASE(in_a_session) {
  const synth::Output output = shell_story();
  const synth::SidebandConfigs sideband = output.save_sideband(path());
  const std::string file = *this / "sysroot/bin/sh";
  const std::string_view maps = "1000-2000 r-xp 0 0:0 1 /bin/sh\n";
  const synth::Code& records = output.buffers[1].records;
  const File sink(std::tmpfile(), std::fclose);
  fail_each_allocation([&](Calls& calls) {
    pt_sb_session* session = pt_sb_alloc(nullptr);
    ptsb_feed* feed = nullptr;
    pt_sb_context* context = nullptr;
    pt_image* image = nullptr;
    const pt_sb_decoder_config plugin{};
    const ptsb_mapping mapping{sizeof mapping, 1, 3, 0, nullptr, file.c_str()};
    const ptsb_mapping hole{sizeof hole, 1, 2};
    const ptsb_task task{sizeof task, 8, 8, "a name too long to be kept in place"};
    bool ok = calls(session != nullptr ? 0 : -pte_nomem);
    for (const auto& config : sideband.configs)
      ok = ok && calls(pt_sb_alloc_pevent_decoder(session, &config));
    ok = ok && calls(pt_sb_alloc_decoder(session, &plugin)) &&
         calls(pt_sb_init_decoders(session)) &&
         calls(ptsb_feed_alloc(&feed, session, &sideband.configs.back())) &&
         calls(ptsb_feed_records(feed, records.data(), records.size())) &&
         calls(ptsb_feed_maps(feed, 7, maps.data(), maps.size())) &&
         calls(pt_sb_get_context_by_pid(&context, session, 8)) &&
         calls(pt_sb_ctx_mmap(session, context, file.c_str(), 0, 1, 0)) &&
         calls(ptsb_context_map(context, &mapping)) &&
         calls(pt_sb_ctx_image(context) != nullptr ? 0 : -pte_nomem) &&
         calls(ptsb_context_map(context, &hole)) && calls(pt_sb_ctx_get(context)) &&
         calls(pt_sb_ctx_put(context)) && calls(pt_sb_ctx_switch_to(&image, session, context)) &&
         calls(ptsb_session_set_task(session, &task)) &&
         calls(pt_sb_remove_context(session, context)) && calls(ptsb_feed_end(feed));
    if (ok) offer_events(calls, session, output, sink.get());
    pt_sb_free(session);
  });
}

BOOST_AUTO_TEST_CASE(in_a_recording) {
  const synth::Output output = shell_story();
  output.save(path());
  const File sink(std::tmpfile(), std::fclose);
  fail_each_allocation([&](Calls& calls) {
    ptsb_recording* recording = nullptr;
    calls(ptsb_recording_open(&recording, path().c_str(), nullptr));
    use_recording(calls, recording, output, sink.get());
    ptsb_recording_free(recording);
  });
}

BOOST_AUTO_TEST_CASE(in_the_ends_and_the_profile) {
  shell_story().save(path());
  ptsb_recording* recording = nullptr;
  BOOST_TEST_REQUIRE(ptsb_recording_open(&recording, path().c_str(), nullptr) == 0);
  Calls first;  // fills the recording's caches
  analyse(first, recording);
  fail_each_allocation([&](Calls& calls) { analyse(calls, recording); });
  ptsb_recording_free(recording);
}

BOOST_AUTO_TEST_CASE(while_other_jobs_start_or_work) {
  shell_story().save(path());
  ptsb_recording* recording = nullptr;
  BOOST_TEST_REQUIRE(ptsb_recording_open(&recording, path().c_str(), nullptr) == 0);
  fail_each_allocation([&](Calls& calls) { count_instructions(calls, recording, 4); });
  ptsb_recording_free(recording);
}

BOOST_AUTO_TEST_CASE(end_a_flow_rather_than_leave_a_hole_in_it) {
  shell_story().save(path());
  const Recording recording = Recording::open(path()).value();
  fail_each_allocation([&](Calls& calls) {
    std::optional<Flow> flow;
    // This caller tries twice.
    for (int tries = 0; tries < 2; ++tries) {
      try {
        if (!flow) flow.emplace(recording, FlowOptions{.jobs = 1});
        while (flow->next() != nullptr) ++calls.result;
        calls.status = 0;
      } catch (const std::bad_alloc&) {
        calls.status = -pte_nomem;
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(leave_a_recording_fit_for_another_try) {
  const synth::Output output = shell_story();
  output.save(path());
  const File sink(std::tmpfile(), std::fclose);
  fail_each_allocation([&](Calls& calls) {
    ptsb_recording* recording = nullptr;
    if (!calls(ptsb_recording_open(&recording, path().c_str(), nullptr))) return;
    use_recording(calls, recording, output, sink.get());
    if (calls.status == -pte_nomem) use_recording(calls = {}, recording, output, sink.get());
    ptsb_recording_free(recording);
  });
}

BOOST_AUTO_TEST_CASE(in_a_recording_from_memory) {
  const synth::Output output = shell_story();
  output.save(path());
  const RawBuffers raw(output);
  const std::string sysroot = *this / "sysroot";
  const ptsb_search search{sizeof search, sysroot.c_str()};
  const File sink(std::tmpfile(), std::fclose);
  fail_each_allocation([&](Calls& calls) {
    ptsb_recording* recording = nullptr;
    calls(ptsb_recording_from_raw(&recording, &raw.source, &search));
    use_recording(calls, recording, output, sink.get());
    ptsb_recording_free(recording);
  });
}

BOOST_AUTO_TEST_CASE(in_a_directory_with_its_kcore_a_cache_and_a_jitdump) {
  const synth::Output output = save_jit_story(*this);
  const std::string entry = "sysroot/.debug/.build-id/aa/" + std::string(38, 'a');
  const WorkingIn here(path());
  BOOST_TEST_REQUIRE(shell("mv perf.data data && mkdir -p perf.data " + entry +
                           " && mv data perf.data && mv sysroot/proc perf.data/kcore_dir"
                           " && touch perf.data/data.0 perf.data/data.1 && mv sysroot/bin/vm " +
                           entry + "/elf")
                         .status == 0);
  const auto decode = [&](Calls& calls) {
    ptsb_recording* recording = nullptr;
    calls(ptsb_recording_open(&recording, path().c_str(), nullptr));
    count_instructions(calls, recording);
    ptsb_recording_free(recording);
  };
  Calls unharmed;
  decode(unharmed);
  BOOST_TEST(unharmed.result == output.executed.size());  // so all code was found
  fail_each_allocation(decode);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
