// Traces with no perf.data around them, through the options that ptxed has too.
#include <intel-pt.h>

#include <array>

#include "support.hpp"

namespace ptsb::test {
namespace {

// Writes packets with libipt's encoder.
class Packets {
 public:
  // A PSB+ while tracing is off.
  Packets& sync(std::optional<std::uint64_t> tsc = {}, pt_exec_mode mode = ptem_64bit) {
    add({.type = ppt_psb});
    if (tsc) add({.type = ppt_tsc, .payload = {.tsc = {*tsc}}}).add({.type = ppt_tma});
    pt_packet exec{.type = ppt_mode};
    exec.payload.mode = {pt_mol_exec, {.exec = pt_set_exec_mode(mode)}};
    return add(exec).add({.type = ppt_psbend});
  }
  Packets& enables(std::uint64_t at) { return ip(ppt_tip_pge, pt_ipc_full, at); }
  Packets& disables() { return ip(ppt_tip_pgd, pt_ipc_suppressed, 0); }
  Packets& takes(std::string_view branches) {
    std::uint64_t bits = 0;
    for (const char branch : branches) bits = bits << 1U | (branch == 'T' ? 1U : 0U);
    return add({.type = ppt_tnt_8,
                .payload = {.tnt = {static_cast<std::uint8_t>(branches.size()), bits}}});
  }
  Packets& ticks(std::uint8_t mtc) { return add({.type = ppt_mtc, .payload = {.mtc = {mtc}}}); }
  // One run of small_program(), whose loop goes round once.
  Packets& runs_small(std::uint64_t at) { return enables(at).takes("NT").disables(); }

  std::string bytes;

 private:
  Packets& ip(pt_packet_type type, pt_ip_compression compression, std::uint64_t address) {
    return add({.type = type, .payload = {.ip = {compression, address}}});
  }

  Packets& add(const pt_packet& packet) {
    std::array<std::uint8_t, 32> room{};
    pt_config config;
    pt_config_init(&config);
    config.begin = room.data();
    config.end = room.data() + room.size();
    pt_encoder* const encoder = pt_alloc_encoder(&config);
    const int size = pt_enc_next(encoder, &packet);
    pt_free_encoder(encoder);
    BOOST_TEST_REQUIRE(size > 0);
    bytes.append(room.begin(), room.begin() + size);
    return *this;
  }
};

// "code" is small_program(), and "trace" runs it at 0x1000.
struct BareFiles : Workplace {
  BareFiles() {
    write("code", code);
    write("trace", trace);
  }

  // Links small_program() as "app", with its code at `address` and one line for each instruction.
  void link(const std::string& address, const std::string& flags = "-static -no-pie") const {
    write("app.s",
          ".globl _start\n.type _start,@function\n.type work,@function\n"
          "_start: call work\n syscall\n.size _start,.-_start\n"
          "work: nop\n jnz work\n ret\n.size work,.-work\n");
    BOOST_TEST_REQUIRE(
        run("gcc -g -nostdlib " + flags + " -Wl,-Ttext=" + address + " app.s -o app").status == 0);
  }

  [[nodiscard]] std::string flow(const std::string& options) const {
    return output("ptsb decode -F ip " + options);
  }

  void expect_refusal(const std::string& command, int status, std::string_view message) const {
    const Outcome outcome = run(command);
    BOOST_TEST(outcome.status == status, command << ": " << outcome.status);
    BOOST_TEST(contains(outcome.err, message));
  }

  const std::string code{pevent::as_text(small_program().code)};
  const std::string trace = Packets().sync().runs_small(0x1000).bytes;
  const std::string small_flow = TwoProcesses::second_flow;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(bare_trace, BareFiles)

BOOST_AUTO_TEST_CASE(an_elf_file_gives_symbols_lines_and_stacks_in_both_halves_of_memory) {
  for (const std::string address : {"0x401000", "0xffffffff81000000"}) {
    link(address);
    write("trace", Packets().sync().runs_small(std::stoull(address, nullptr, 16)).bytes);
    const Outcome listed = run("ptsb decode --pt trace --elf app -F sym,symoff");
    BOOST_TEST(listed.out == "_start+0x0\nwork+0x0\nwork+0x1\nwork+0x3\n_start+0x5\n");
    BOOST_TEST(listed.err == "");
    BOOST_TEST(contains(output("ptsb decode --pt trace --elf app -F srcline"), "app.s:8"));
    BOOST_TEST(output("ptsb export --format folded --pt trace --elf app") ==
               "trace;_start 2\ntrace;_start;work 3\n");
  }
}

BOOST_AUTO_TEST_CASE(base_is_where_the_lowest_segment_lies) {
  link("0x1000", "-pie");
  write("trace", Packets().sync().runs_small(0x7f0000001000).bytes);
  BOOST_TEST(flow("--pt trace --elf app:0x7f0000000000").starts_with("7f0000001000\n7f0000001007"));
  expect_refusal("ptsb decode --pt trace --elf app", 3, "needs --elf FILE:BASE");

  link("0x401000");
  BOOST_TEST(flow("--pt trace --elf app:0x7f0000000000").starts_with("7f0000001000\n7f0000001007"));
  write("trace", Packets().sync().runs_small(0x401000).bytes);
  BOOST_TEST(flow("--pt trace --elf app:0").starts_with("401000\n401007"));
}

BOOST_AUTO_TEST_CASE(later_code_replaces_earlier_code) {
  link("0x401000");
  write("trace", Packets().sync().runs_small(0x401000).bytes);
  const std::string decode = "ptsb decode --pt trace -F dso ";
  BOOST_TEST(!contains(output(decode + "--elf app --raw code:0x401000"), "/app"));
  BOOST_TEST(!contains(output(decode + "--raw code:0x401000 --elf app"), "/code"));
}

BOOST_AUTO_TEST_CASE(ranges_numbers_and_colons_are_read_as_ptxed_reads_them) {
  write("id:1,at:noon", "12345678" + trace + "junk");
  write("id:2", trace);
  write("padded", "12345678" + code);
  const std::string end = std::to_string(8 + trace.size());
  BOOST_TEST(flow("--pt id:1,at:noon:010-" + end + " --raw padded:0x8:4096") == small_flow);
  BOOST_TEST(flow("--pt id:2 --raw padded:8-999:0x1000") == small_flow);
  BOOST_TEST(output("cat trace | ptsb decode -F ip --pt - --raw code:0x1000") == small_flow);
  expect_refusal("ptsb decode --pt trace --raw padded:8-15:0x1000", 3, "no_mapping");
}

BOOST_AUTO_TEST_CASE(the_trace_says_how_wide_the_code_is) {
  // mov with an immediate of two bytes or of four, then int 0x80.
  write("code", "\xb8\x90\x90\x90\x90\xcd\x80");
  write("16", Packets().sync({}, ptem_16bit).enables(0x7c00).disables().bytes);
  write("32", Packets().sync({}, ptem_32bit).enables(0x7c00).disables().bytes);
  BOOST_TEST(flow("--pt 16 --raw code:0x7c00") == "7c00\n7c03\n7c04\n7c05\n");
  BOOST_TEST(flow("--pt 32 --raw code:0x7c00") == "7c00\n7c05\n");
}

BOOST_AUTO_TEST_CASE(each_trace_is_a_thread) {
  write("longer", Packets().sync().enables(0x1000).takes("TNT").disables().bytes);
  const std::string both = "--pt trace --pt longer --raw code:0x1000 ";
  BOOST_TEST(flow(both + "--tid 1") == small_flow);
  BOOST_TEST(flow(both + "--comm longer") == TwoProcesses::first_flow);
  BOOST_TEST(json_values(output("ptsb info --json " + both),
                         {"/buffers/1/tid", "/buffers/1/bytes", "/files/0/end"}) ==
             "2 " + std::to_string(trace.size()) + " 0x100b");
}

BOOST_AUTO_TEST_CASE(saved_maps_name_files_in_the_sysroot) {
  write("root/bin/my app", std::string(0x1000, '\0') + code);
  write("maps",
        "\xef\xbb\xbf"
        "00001000-00002000 r-xp 00001000 fd:01 131    /bin/my app  \r\n\r\n"
        "00002000-00003000 rw-p 00000000 00:00 0\r\n"
        "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0    [vsyscall]");
  BOOST_TEST(flow("--pt trace --maps maps --sysroot root") == small_flow);
  expect_refusal("ptsb decode --pt trace --maps maps", 3, "file_missing");
  // A file that is named wins over the maps, and is not looked for in the sysroot.
  BOOST_TEST(contains(output("ptsb check --pt trace --raw code:0x1000 --maps maps --sysroot root"),
                      "given       " + *this / "code"));
  write("maps", "1000-2000 r-xp 0 fd:01 131 /bin/app\nSize: 4 kB\n");
  expect_refusal("ptsb decode --pt trace --maps maps", 1, "maps: line 2 is not");
}

BOOST_AUTO_TEST_CASE(a_ring_is_read_from_its_write_position_and_its_edges_are_no_loss) {
  const std::string oldest = Packets().takes("TTN").disables().bytes;
  // The end of the ring cuts the PSB in two.
  write("ring", trace.substr(5) + oldest + trace.substr(0, 5));
  const std::string listed =
      flow("--pt ring --raw code:0x1000 --ring-head " + std::to_string(trace.size() - 5));
  BOOST_TEST(listed.starts_with("# gap snapshot_edge"));
  BOOST_TEST(contains(listed, '\n' + small_flow + "# gap snapshot_edge"));
}

BOOST_AUTO_TEST_CASE(the_zeros_that_fill_the_rest_of_a_buffer_are_no_damage) {
  const std::string rest(8192, '\0');
  write("buffer", trace + rest);
  BOOST_TEST(flow("--pt buffer --raw code:0x1000") == small_flow);
  // This TIP.PGE ends in six zeros of its own.
  write("buffer", Packets().sync().enables(0x1000).bytes + rest);
  BOOST_TEST(contains(run("ptsb decode --pt buffer --raw code:0x1000 --events --json").out,
                      R"("kind":"enabled","to":"0x1000")"));
}

BOOST_AUTO_TEST_CASE(a_missing_start_or_end_is_a_loss) {
  write("late", Packets().takes("TTN").bytes + trace);
  write("early", trace.substr(0, trace.size() - 1));
  expect_refusal("ptsb stat --json --pt late --raw code:0x1000", 3, "not start with a PSB");
  expect_refusal("ptsb stat --json --pt early --raw code:0x1000", 3, "trace_cut");
}

BOOST_AUTO_TEST_CASE(the_clock_options_turn_timestamps_into_seconds) {
  write("timed", Packets().sync(6'000'000'000).ticks(1).runs_small(0x1000).bytes);
  const std::string decode = "ptsb decode -F time,ip --pt timed --raw code:0x1000 ";
  const Outcome ticks = run(decode);
  BOOST_TEST(ticks.out.starts_with("6.000000000 1000\n"));
  BOOST_TEST(contains(ticks.err, "tick of the TSC"));
  BOOST_TEST(run("ptsb decode --pt trace --raw code:0x1000").err == "");

  const Outcome seconds = run(decode + "--tsc-freq 2GHz");
  BOOST_TEST(seconds.out.starts_with("3.000000000 1000\n"));
  BOOST_TEST(seconds.err == "");
  // One MTC period is 8 ticks of the crystal, each of which is 100 of the TSC.
  BOOST_TEST(
      output(decode + "--tsc-freq 2000000000 --mtc-freq 3 --cpuid-0x15.eax 2 --cpuid-0x15.ebx 200")
          .starts_with("3.000000400 1000\n"));
}

BOOST_AUTO_TEST_CASE(trace_stops_at_the_first_branch_that_would_need_a_packet) {
  write("trace", Packets().sync().enables(0x1000).takes("N").disables().bytes);
  BOOST_TEST(flow("--pt trace --raw code:0x1000") == "1000\n1007\n1008\n100a\n");
}

BOOST_AUTO_TEST_CASE(cpu_is_a_model_or_a_list) {
  const std::string input = "--pt trace --raw code:0x1000 ";
  BOOST_TEST(flow(input + "--cpu 6/0x5e/3") == small_flow);
  BOOST_TEST(flow(input + "--cpu=6/94") == small_flow);
  BOOST_TEST(flow(input + "--cpu auto") == small_flow);
  BOOST_TEST(flow(input + "--cpu 6") == "");
  BOOST_TEST(contains(output("ptsb check --cpu none " + input), "5 instructions"));
}

BOOST_AUTO_TEST_CASE(bad_input_is_named_with_its_cause) {
  write("empty", "");
  write("perf.data", "PERFILE2" + trace);
  const std::tuple<const char*, int, const char*> cases[] = {
      {"--pt absent", 1, "absent: cannot open"},
      {"--pt empty", 1, "empty: is empty"},
      {"--pt code", 1, "code: has no PSB"},
      {"--pt .", 1, ".: is a folder"},
      {"--pt perf.data", 1, "give it without --pt"},
      {"trace", 1, "give it with --pt"},
      {"--pt trace:0-999", 1, "trace: the range reaches past its end"},
      {"--pt trace --ring-head 999", 1, "past the end of the ring"},
      {"--pt trace --elf code", 1, "code: is not a little-endian ELF file"},
      {"--pt trace --raw code:99:0x1000", 1, "code: has no code from offset 0x63"},
      {"--pt trace --raw code:0xfffffffffffffffe", 1, "do not fit at address"},
      {"--pt trace --maps empty", 1, "empty: lists no executable mapping"},
      {"--pt trace:9-3", 2, "is empty"},
      {"--pt trace --raw code", 2, "needs an address"},
      {"--pt trace --raw code:7f00", 2, "hex needs 0x"},
      {"--pt trace --cpu 6/256", 2, "no number from 0 to 255"},
      {"--pt trace --tsc-freq 2400", 2, "no frequency"},
      {"--pt trace --cpuid-0x15.eax 2", 2, "give both"},
      {"--pt trace --filter:addr0_a 1", 2, "--filter:addr0_cfg is missing"},
      {"--pt trace perf.data", 2, "either a recording or --pt"},
      {"--elf code", 2, "needs --pt"},
      {"--mtc-freq 3", 2, "needs --pt"}};
  for (const auto& [options, status, message] : cases) {
    expect_refusal(std::string("ptsb decode ") + options, status, message);
  }
  expect_refusal("ptsb pack --pt trace -o out", 2, "only a perf recording");
  expect_refusal("ptsb export --format ptxed --pt trace -o out", 2, "needs a perf recording");
}

BOOST_AUTO_TEST_CASE(no_output_replaces_an_input_that_looks_like_text) {
  write("unused", "\x90\x90");
  write("maps", "5000-6000 r-xp 0 fd:01 131 /bin/app\n");
  write("psb", trace.substr(0, 16));
  for (const char* command : {"decode", "stat", "calls", "last", "maps", "info"}) {
    for (const std::string input : {"unused", "maps", "psb"}) {
      expect_refusal(std::string("ptsb ") + command +
                         " --pt psb --raw unused:0x9000 --maps maps -o ./" + input,
                     2, "an input");
    }
  }
}

BOOST_AUTO_TEST_CASE(the_model_and_the_filters_reach_the_decoder) {
  // By erratum SKL014, a jump out of the filter's range stops the trace and names no address.
  write("code", "\x90\xeb\x01\x90\x90\x0f\x05");
  write("trace", Packets().sync().enables(0x1000).disables().bytes);
  const std::string input = "--pt trace --raw code:0x1000 ";
  const std::string filter =
      " --filter:addr1_cfg 1 --filter:addr1_a=0x1000 --filter:addr1_b 0x1003";
  BOOST_TEST(flow(input + "--cpu 6/0x5e/3" + filter) == "1000\n1001\n");
  BOOST_TEST(flow(input + "--cpu=6/94") == "1000\n1001\n1004\n1005\n");
  BOOST_TEST(contains(output("ptsb check --cpu none " + input), "4 instructions"));
}

BOOST_AUTO_TEST_CASE(dump_lists_the_packets_and_says_where_bytes_are_none) {
  BOOST_TEST(output("ptsb dump --packets --pt trace")
                 .ends_with("00000000  psb\n00000010  mode.exec  64-bit\n00000012  psbend\n"
                            "00000014  tip.pge    0x1000\n0000001d  tnt        .!\n0000001e  "
                            "tip.pgd    no address\n"));
  BOOST_TEST(contains(output("ptsb dump --packets --json --pt trace"),
                      R"("offset":20,"kind":"tip.pge","size":9)"));

  write("trace", trace + "\x02\xff" + trace);
  const Outcome damaged = run("ptsb dump --packets --pt trace");
  BOOST_TEST(damaged.status == 3);
  BOOST_TEST(contains(damaged.out, "0000001f  invalid    2 bytes\n00000021  psb\n"));
  BOOST_TEST(contains(damaged.err, "offset 0x1f"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
