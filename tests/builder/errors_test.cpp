// Input that is out of order or impossible. The fixture makes calls 1 to 3.
#include "rig.hpp"

namespace ptsb::test {
namespace {

using Calls = std::function<void(RecordingBuilder&)>;
constexpr Pid red{1};
constexpr Tid one{1}, two{2};
constexpr Cpu cpu{0};
constexpr BufferIndex first{0};
const std::vector<std::uint8_t> ten_bytes(10);

std::string error_after(const Calls& calls, const Processor& processor = {}) {
  TwoProcesses rig(processor);
  calls(rig.builder);
  const auto built = rig.builder.build();
  return built ? "none" : built.error().message();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(builder_errors)

BOOST_AUTO_TEST_CASE(each_names_its_call_and_its_cause) {
  const auto at = [](std::uint64_t offset) { return TraceOffset{first, offset}; };
  // clang-format off
  const std::pair<Calls, std::string> cases[] = {
      {[](auto& b) { b.rename(Time{9}, one, "a"); b.exit(Time{8}, two); },
       "call 5, exit(): time 8 is before time 9 of call 4, rename()"},
      {[&](auto& b) { b.rename(at(9), one, "a"); b.exit(at(8), two); },
       "call 5, exit(): offset 8 is before offset 9 of call 4, rename()"},
      {[&](auto& b) { b.exit(at(0), one); b.exit(Time{8}, two); },
       "call 5, exit(): it gives a time, but call 4, exit() gave an offset"},
      {[&](auto& b) { b.exit(Tsc{8}, one); b.exit(at(0), two); },
       "call 5, exit(): it gives an offset, but call 4, exit() gave a time"},
      {[](auto& b) { b.exit(Time{8}, one); b.exit(at_start, two); },
       "call 5, exit(): a change at the start comes after call 4, exit()"},
      {[&](auto& b) { b.exit(at(11), one); b.add_trace(first, {ten_bytes}); },
       "call 4, exit(): offset 11 is past the end of buffer 0, at 10"},
      {[&](auto& b) { b.exit(at(0), one); b.add_trace(first, {.bytes = ten_bytes, .snapshot = true}); },
       "call 4, exit(): buffer 0 holds snapshots, which have no offsets"},
      {[](auto& b) { b.add_trace(first, {ten_bytes}); b.add_trace(first, {ten_bytes, 9}); },
       "call 5, add_trace(): offset 9 is before the end of the trace so far, at 10"},
      {[](auto& b) { b.add_trace(first, {ten_bytes, ~0ULL}); },
       "call 4, add_trace(): its offset is out of range"},
      {[](auto& b) { b.add_trace(BufferIndex{1}, {}); }, "call 4, add_trace(): there is no buffer 1"},
      {[](auto& b) { b.exit(TraceOffset{BufferIndex{1}}, one); }, "call 4, exit(): there is no buffer 1"},
      {[](auto& b) { b.add_cpu_buffer(cpu); }, "call 4, add_cpu_buffer(): CPU 0 has a buffer already"},
      {[](auto& b) { b.add_cpu_buffer(no_cpu); }, "call 4, add_cpu_buffer(): the buffer needs a CPU"},
      {[](auto& b) { b.add_thread_buffer(one); },
       "call 4, add_thread_buffer(): a recording cannot have buffers of both CPUs and threads"},
      {[](auto& b) { b.add_thread(Pid{9}, one); }, "call 4, add_thread(): thread 1 is known already"},
      {[](auto& b) { b.add_thread(Pid{0}, Tid{0}); },
       "call 4, add_thread(): tid 0 stands for the idle task, so a thread needs another"},
      {[](auto& b) { b.fork(Time{1}, one, Pid{9}); b.map(at_start, red, page(0, "a")); },
       "call 5, map(): a change at the start comes after call 4, fork()"},
      {[](auto& b) { b.add_thread(no_pid, Tid{9}); }, "call 4, add_thread(): a thread needs a pid"},
      {[](auto& b) { b.exec(at_start, one, "a"); b.add_thread(red, Tid{9}); },
       "call 5, add_thread(): process 1 has already been forked, or has run exec or ended"},
      {[](auto& b) { b.fork(at_start, Tid{9}, Pid{10}); }, "call 4, fork(): there is no thread 9"},
      {[](auto& b) { b.fork(at_start, two, red); }, "call 4, fork(): process 1 exists already"},
      {[](auto& b) { b.clone(at_start, one, two); }, "call 4, clone(): thread 2 exists already"},
      {[](auto& b) { b.exit(at_start, one); b.switch_to(at_start, cpu, one); },
       "call 5, switch_to(): thread 1 has ended"},
      {[](auto& b) { b.clone(at_start, one, Tid{9}); b.exec(at_start, one, "a"); b.exit(at_start, Tid{9}); },
       "call 6, exit(): thread 9 has ended"},
      {[](auto& b) { b.switch_to(at_start, Cpu{3}, one); }, "call 4, switch_to(): CPU 3 has no buffer"},
      {[&](auto& b) { b.add_cpu_buffer(Cpu{3}); b.switch_to(at(0), Cpu{3}, one); },
       "call 5, switch_to(): buffer 0 is not that of CPU 3"},
      {[](auto& b) { b.add_cpu_buffer(Cpu{3}); b.switch_to(at_start, cpu, one); b.switch_to(Time{1}, Cpu{3}, one); },
       "call 6, switch_to(): thread 1 is still running on CPU 0"},
      {[](auto& b) { b.map(at_start, Pid{9}, page(0, "a")); }, "call 4, map(): there is no process 9"},
      {[](auto& b) { b.exit(at_start, one); b.map(at_start, red, page(0, "a")); },
       "call 5, map(): process 1 has ended"},
      {[](auto& b) { b.unmap(at_start, red, Address{2}, Address{2}); }, "call 4, unmap(): [0x2, 0x2) is empty"},
      {[](auto& b) { b.map(at_start, no_pid, page(0, "a")); },
       "call 4, map(): [0x0, 0x1000) is not in the kernel's half, so it needs a pid"},
      {[](auto& b) { b.map(at_start, red, page(1ULL << 63, "a")); },
       "call 4, map(): [0x8000000000000000, 0x8000000000001000) is in the kernel's half, which has no pid"},
      {[](auto& b) { b.exit(at_start, one); b.add_perf_records({}, 0); },
       "call 5, add_perf_records(): perf records cannot go with call 4, exit()"},
      {[](auto& b) { b.add_perf_records({}, 0); b.exit(at_start, one); },
       "call 5, exit(): perf records are given, so such changes must come from them"},
      {[](auto& b) { std::ignore = b.build(); }, "call 5, build(): the recording has been built"}};
  // clang-format on
  for (const auto& [calls, message] : cases) BOOST_TEST(error_after(calls) == message);
}

BOOST_AUTO_TEST_CASE(the_first_one_stays) {
  TwoProcesses rig;
  BOOST_TEST(static_cast<bool>(rig.builder.status()));
  rig.builder.exit(at_start, Tid{8});
  rig.builder.exit(at_start, Tid{9});
  BOOST_TEST(rig.builder.status().error().message() == "call 4, exit(): there is no thread 8");
}

BOOST_AUTO_TEST_CASE(times_need_a_clock_that_works) {
  const Calls timed = [](auto& builder) { builder.exit(Time{1}, one); };
  BOOST_TEST(error_after(timed, {.clock = std::nullopt}) ==
             "call 4, exit(): it gives a time, but the processor has no clock");
  BOOST_TEST(error_after(timed, {.clock = pevent::TimeConv{}}) ==
             "the processor's clock needs a time_mult, and a time_shift below 64");
}

BOOST_AUTO_TEST_CASE(a_threads_buffer_needs_exactly_one_thread) {
  const auto error = [](const Calls& calls) {
    RecordingBuilder builder;
    builder.add_thread_buffer(two);
    builder.add_thread(red, one);
    calls(builder);
    return builder.build().error().message();
  };
  BOOST_TEST(error([](auto&) {}) == "call 1, add_thread_buffer(): there is no thread 2");
  BOOST_TEST(error([](auto& builder) {
               builder.clone(Time{1}, one, two);
               builder.exit(Time{2}, two);
               builder.clone(Time{3}, one, two);
             }) == "call 1, add_thread_buffer(): two threads have tid 2");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
