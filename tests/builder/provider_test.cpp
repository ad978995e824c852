// Code that comes from the caller.
#include "pevent/sideband_records.hpp"
#include "rig.hpp"
#include "sideband/symbols.hpp"

namespace ptsb::test {
namespace {

struct Answers : CodeProvider {
  using Read = std::function<std::optional<ProvidedCode>(Address)>;
  explicit Answers(Read given) : answer(std::move(given)) {}
  std::optional<ProvidedCode> read(const MappedRange&, Address address) override {
    return answer(address);
  }
  Read answer;
};

// One thread whose whole address space is one mapping.
struct Guest : TwoProcesses {
  Recording with(Answers::Read read) {
    builder.map(at_start, red, {Address{0}, Address{1ULL << 47}, "ram"});
    builder.switch_to(at_start, cpu, red_thread);
    builder.add_trace(buffer, {trace.bytes});
    return builder.build({.providers = {std::make_shared<Answers>(std::move(read))}}).value();
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(code_providers, Guest)

BOOST_AUTO_TEST_CASE(pages_are_asked_for_once_and_an_instruction_may_span_two) {
  trace.psb().enable(0x1ffe).disable().enable(0x1ffe).disable().enable(0x5000).disable();
  std::vector<std::uint8_t> reused;
  Addresses asked;
  const Decoded flow = decode(with([&](Address address) -> std::optional<ProvidedCode> {
    const std::uint64_t begin = raw(address) & ~0xfffULL;
    if (begin == 0x5000) return {};
    asked.push_back(begin);
    reused.assign(0x1000, 0x90);
    (begin == 0x1000 ? reused.back() : reused.front()) = begin == 0x1000 ? 0x0f : 0x05;
    return ProvidedCode{Address{begin}, reused};
  }));

  BOOST_TEST(flow.listing(1) == "1ffe 1fff 1ffe 1fff #no_code_in_file");
  BOOST_TEST(flow.gaps.at(0).detail == "its code provider has nothing at this address");
  BOOST_TEST(asked == (Addresses{0x1000, 0x2000}));
}

BOOST_AUTO_TEST_CASE(flow_runs_on_through_a_large_answer_and_is_named_by_address) {
  trace.psb().enable(0x1fffff).disable();
  std::vector<std::uint8_t> ram(3 << 20, 0x90);
  ram[0x200001] = 0xcc;
  const Recording large = with([&](Address) { return ProvidedCode{Address{0}, ram}; });
  BOOST_TEST(decode(large).listing(1) == "1fffff 200000 200001");

  Flow flow(large);
  const Symbols symbols(large);
  std::string names;
  while (const Item* item = flow.next()) {
    const auto* batch = std::get_if<Batch>(item);
    if (batch == nullptr) continue;
    const Symbol symbol = symbols.symbol(first_instruction(batch->runs[0]));
    names += symbol.function->name + '+' + std::to_string(symbol.offset);
  }
  BOOST_TEST(names == "ram@0x0+" + std::to_string(0x1fffff));
  BOOST_TEST((flow.code_needed().found.at(0).proof == Proof::provided));
}

BOOST_AUTO_TEST_CASE(an_answer_for_another_address_is_an_error) {
  trace.psb().enable(0x1000).disable();
  const synth::Code code = synth::hex("0f05");
  Flow flow(with([&](Address) { return ProvidedCode{Address{0x2000}, code}; }));
  BOOST_CHECK_EXCEPTION(
      while (flow.next() != nullptr){}, pevent::Exception, [](const pevent::Exception& error) {
        return error.error().message() ==
               "ram: asked for address 0x1000, its code provider gave 2 bytes at 0x2000";
      });
}

BOOST_AUTO_TEST_CASE(a_providers_exception_reaches_the_caller) {
  trace.psb().enable(0x1000).disable();
  Flow flow(with([](Address) -> ProvidedCode { throw std::domain_error("guest is gone"); }),
            {.jobs = 2});
  BOOST_CHECK_THROW(while (flow.next() != nullptr){}, std::domain_error);
}

BOOST_AUTO_TEST_CASE(a_provider_fills_in_what_a_perf_recording_lacks_and_files_serve_the_rest) {
  synth::Story story;
  story.launches(100, "jit")
      .maps(0x1000, "/bin/jit", synth::hex("e9fb0f0000"))
      .maps({.address = 0x2000, .name = "//anon", .code = synth::hex("90 0f05"), .saved = false})
      .runs()
      .exits();
  const Saved saved(story.finish());
  BOOST_TEST(decode(saved.open()).listing(100) == "1000 #anonymous_code");

  // The first provider that has the mapping answers for it.
  memory->code["//anon"] = synth::Code(0x3000, 0x90);
  const auto jit =
      std::make_shared<Memory>(std::map<std::string, std::string>{{"//anon", "90 0f05"}});
  const auto opened = Recording::open(saved.folder().path(), {.providers = {jit, memory}});
  BOOST_TEST(decode(opened.value()).listing(100) == "1000 2000 2001");
}

BOOST_AUTO_TEST_CASE(mappings_that_look_alike_have_code_of_their_own) {
  struct ByProcess : CodeProvider {
    std::optional<ProvidedCode> read(const MappedRange& mapping, Address) override {
      bytes = synth::hex(mapping.pid == Pid{1} ? "90 0f05" : "6690 0f05");
      return ProvidedCode{mapping.begin, bytes};
    }
    synth::Code bytes;
  };
  trace.psb().enable(0x1000).disable();
  RecordingBuilder rings;
  for (const std::uint32_t id : {1U, 2U}) {
    const BufferIndex ring = rings.add_thread_buffer(Tid{id});
    rings.add_trace(ring, {trace.bytes});
    std::vector<std::uint8_t> records;
    const pevent::Mmap mmap{.pid = Pid{id},
                            .tid = Tid{id},
                            .addr = Address{0x1000},
                            .len = 0x1000,
                            .filename = "//anon"};
    pevent::append(records, mmap, {Pid{id}, Tid{id}}, {pevent::sample_bit::tid}).value();
    rings.add_perf_records(records, pevent::sample_bit::tid, ring);
  }

  const Decoded flow = decode(rings.build({.providers = {std::make_shared<ByProcess>()}}).value());
  BOOST_TEST(flow.listing(1) == "1000 1001");
  BOOST_TEST(flow.listing(2) == "1000 1002");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
