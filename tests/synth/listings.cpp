#include "listings.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "pevent/sample.hpp"

namespace ptsb::synth {
namespace {

std::string digits(std::uint64_t number) {
  return (std::ostringstream() << std::hex << number).str();
}

void add_word(std::string& text, const std::string& word) {
  if (!word.empty()) text += (text.empty() ? "" : " ") + word;
}

std::string ip_text(const pt_packet_ip& packet, std::uint64_t& last_ip) {
  if (packet.ipc == pt_ipc_suppressed) return "";
  if (packet.ipc == pt_ipc_update_16) {
    last_ip = last_ip >> 16 << 16 | packet.ip;
  } else if (packet.ipc == pt_ipc_update_32) {
    last_ip = last_ip >> 32 << 32 | packet.ip;
  } else {
    last_ip = (packet.ip >> 47 & 1) != 0 ? packet.ip | 0xffffULL << 48 : packet.ip;
  }
  return ':' + digits(last_ip);
}

std::string packet_text(const pt_packet& packet, std::uint64_t& last_ip) {
  const auto& payload = packet.payload;
  switch (packet.type) {
    case ppt_fup:
      return "FUP" + ip_text(payload.ip, last_ip);
    case ppt_tip:
      return "TIP" + ip_text(payload.ip, last_ip);
    case ppt_tip_pge:
      return "PGE" + ip_text(payload.ip, last_ip);
    case ppt_tip_pgd:
      return "PGD" + ip_text(payload.ip, last_ip);
    case ppt_tnt_8:
    case ppt_tnt_64: {
      std::string text = "TNT:";
      for (int bit = payload.tnt.bit_size; bit-- > 0;) text += "NT"[payload.tnt.payload >> bit & 1];
      return text;
    }
    case ppt_mode:
      if (payload.mode.leaf == pt_mol_exec) return payload.mode.bits.exec.csl != 0 ? "64" : "32";
      if (payload.mode.bits.tsx.abrt != 0) return "ABORT";
      return payload.mode.bits.tsx.intx != 0 ? "BEGIN" : "COMMIT";
    case ppt_ptw:
      return "PTW:" + digits(payload.ptw.payload);
    case ppt_cbr:
      return "CBR:" + std::to_string(payload.cbr.ratio);
    default: {
      const std::map<pt_packet_type, std::string> names{
          {ppt_psb, "PSB"},   {ppt_ovf, "OVF"},   {ppt_stop, "STOP"},     {ppt_tsc, "TSC"},
          {ppt_tma, "TMA"},   {ppt_mtc, "MTC"},   {ppt_cyc, "CYC"},       {ppt_mwait, "MWAIT"},
          {ppt_pwre, "PWRE"}, {ppt_pwrx, "PWRX"}, {ppt_exstop, "EXSTOP"}, {ppt_psbend, ""}};
      return names.at(packet.type);
    }
  }
}

std::string record_text(const pevent::Record& record) {
  using pevent::parse;
  using Type = pevent::RecordType;
  const auto id = [](Tid tid) { return std::to_string(static_cast<int>(tid)); };
  const Tid author = pevent::sample_id(record).value().tid;
  const bool flagged = (record.misc & pevent::misc_bit::switch_out) != 0;
  switch (record.type) {
    case Type::comm:
      return (flagged ? "EXEC:" : "COMM:") + id(author) + ':' +
             std::string(parse<pevent::Comm>(record).value().comm);
    case Type::mmap2:
      return "MMAP2:" + std::string(parse<pevent::Mmap2>(record).value().filename);
    case Type::fork:
      return "FORK:" + id(parse<pevent::Fork>(record).value().tid);
    case Type::context_switch:
      return (flagged ? "OUT:" : "IN:") + id(author);
    case Type::switch_cpu_wide:
      return (flagged ? "OUT:" : "IN:") + id(author) + (flagged ? '>' : '<') +
             id(parse<pevent::SwitchCpuWide>(record).value().next_prev_tid);
    case Type::aux: {
      const std::uint64_t flags = parse<pevent::Aux>(record).value().flags;
      return "AUX:" + id(author) + (flags != 0 ? '!' + digits(flags) : "");
    }
    case Type::lost:
      return "LOST:" + std::to_string(parse<pevent::Lost>(record).value().lost);
    default:
      return std::string(name(record.type)) + ':' + id(author);
  }
}

}  // namespace

std::string packets_of(const Output& output, std::size_t buffer) {
  const pt_config config = output.trace_config(buffer);
  const std::unique_ptr<pt_packet_decoder, decltype(&pt_pkt_free_decoder)> decoder(
      pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
  BOOST_REQUIRE(pt_pkt_sync_forward(decoder.get()) >= 0);
  std::string text;
  std::uint64_t last_ip = 0;
  bool in_psb = false;
  pt_packet packet{};
  int status = 0;
  while ((status = pt_pkt_next(decoder.get(), &packet, sizeof packet)) >= 0) {
    if (!in_psb || packet.type == ppt_fup) add_word(text, packet_text(packet, last_ip));
    in_psb = packet.type == ppt_psb || (in_psb && packet.type != ppt_psbend);
  }
  BOOST_TEST(status == -pte_eos);
  return text;
}

std::string records_of(const Output& output, std::size_t buffer) {
  const Code& records = output.buffers.at(buffer).records;
  std::string text;
  for (std::size_t offset = 0; offset < records.size();) {
    const auto record = pevent::frame(records, offset, {.sample_type = output.sample_type}).value();
    add_word(text, record_text(record));
    offset += record.size();
  }
  return text;
}

std::string flow_of(const Output& output, std::uint32_t tid) {
  std::string text;
  for (const std::uint64_t address : output.flow(tid)) add_word(text, digits(address));
  return text;
}

Flows parse_flows(const std::string& text) {
  Flows flows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    char* rest = nullptr;
    const auto tid = static_cast<std::uint32_t>(std::strtoul(line.c_str(), &rest, 10));
    flows[tid].push_back(std::strtoull(rest, nullptr, 16));
  }
  return flows;
}

std::string difference(const std::string& folder, const std::string& command) {
  const test::Outcome outcome = test::shell(command);
  if (outcome.status != 0) return "status " + std::to_string(outcome.status) + ": " + outcome.err;
  const Flows expected = parse_flows(test::read_file(folder + "/expected.txt"));
  Flows found = parse_flows(outcome.out);
  if (expected.empty()) return "nothing is expected";
  for (const auto& [tid, flow] : expected) {
    const auto& other = found[tid];
    if (flow == other) continue;
    const auto place = std::mismatch(flow.begin(), flow.end(), other.begin(), other.end()).first;
    return "thread " + std::to_string(tid) + " differs at instruction " +
           std::to_string(place - flow.begin());
  }
  return found.size() == expected.size() ? "" : "there are more threads, or errors";
}

std::string perf_script(const std::string& folder) {
  const std::string kallsyms = folder + "/sysroot/proc/kallsyms";
  return "perf script -i " + folder + "/perf.data --symfs " + folder + "/sysroot" +
         (std::filesystem::exists(kallsyms) ? " --kallsyms " + kallsyms : "") +
         " --itrace=i1ie -F tid,ip";
}

boost::test_tools::assertion_result has_perf(boost::unit_test::test_unit_id) {
  boost::test_tools::assertion_result found = test::shell("perf version").status == 0;
  found.message() << "perf is not installed";
  return found;
}

}  // namespace ptsb::synth
