#include "sideband/synth/output.hpp"

#include <charconv>

#include "synth/expected_text.hpp"
#include "synth/files.hpp"
#include "synth/folder.hpp"

namespace ptsb::synth {

void append_expected(std::string& text, std::span<const Executed> flow) {
  for (const Executed& executed : flow) {
    char digits[16];
    text.append(digits, std::to_chars(digits, std::end(digits), raw(executed.tid)).ptr) += ' ';
    text.append(digits, std::to_chars(digits, std::end(digits), raw(executed.address), 16).ptr);
    text += '\n';
  }
}

std::vector<std::uint64_t> Output::flow(Given<Tid> tid) const {
  std::vector<std::uint64_t> addresses;
  for (const Executed& one : executed) {
    if (one.tid == tid.value) addresses.push_back(raw(one.address));
  }
  return addresses;
}

std::map<Tid, std::vector<std::uint64_t>> Output::flows() const {
  std::map<Tid, std::vector<std::uint64_t>> all;
  for (const Executed& one : executed) all[one.tid].push_back(raw(one.address));
  return all;
}

std::uint64_t Output::tsc(Given<Time> time) const { return raw(options.clock.to_tsc(time.value)); }

pt_config Output::trace_config(std::size_t buffer) const {
  const Code& trace = buffers.at(buffer).trace;
  pt_config config;
  pt_config_init(&config);
  // libipt's decoders only read, but share the type with its encoder.
  config.begin = const_cast<std::uint8_t*>(trace.data());
  config.end = config.begin + trace.size();
  config.cpu = {pcv_intel, options.cpu.family, options.cpu.model, options.cpu.stepping};
  pt_cpu_errata(&config.errata, &config.cpu);
  config.cpuid_0x15_eax = 1;
  config.cpuid_0x15_ebx = options.cpu.tsc_per_crystal_tick;
  config.mtc_freq = options.mtc_period;
  config.nom_freq = options.cpu.nominal_ratio;
  return config;
}

std::string Output::save(const std::string& folder) const {
  claim_folder(folder);
  std::string text;
  append_expected(text, executed);
  write_tree(folder, files);
  write_file(folder + expected_name, pevent::as_bytes(text));
  write_file(folder + perf_data_name, perf_data);
  return folder + perf_data_name;
}

SidebandConfigs Output::save_sideband(const std::string& folder, std::size_t primary) const {
  SidebandConfigs saved;
  const auto path_of = [&](const std::string& name) {
    return saved.strings.emplace_back(std::make_shared<std::string>(folder + '/' + name))->c_str();
  };
  pt_sb_pevent_config config{.size = sizeof config};
  config.sysroot = path_of("sysroot");
  if (files.contains(vdso_path(64))) config.vdso_x64 = path_of(vdso_path(64));
  if (files.contains(vdso_path(32))) config.vdso_ia32 = path_of(vdso_path(32));
  config.sample_type = sample_type;
  config.kernel_start = 1ULL << 63;
  config.time_shift = static_cast<std::uint16_t>(options.clock.time_shift);
  config.time_mult = static_cast<std::uint32_t>(options.clock.time_mult);
  config.time_zero = options.clock.time_zero;

  const auto add = [&](const std::string& name, const Code& records, bool is_primary) {
    if (records.empty()) return;
    config.filename = path_of(name + ".pevent");
    config.primary = is_primary;
    write_file(config.filename, records);
    saved.configs.push_back(config);
  };
  write_tree(folder, files);
  add("sideband", initial_records, false);
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    add("sideband-" + std::to_string(index), buffers[index].records, index == primary);
  }
  return saved;
}

}  // namespace ptsb::synth
