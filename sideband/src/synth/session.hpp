// The part of a perf.data that describes the session: its events, the machine and the trace format.
#pragma once

#include "pevent/writer.hpp"
#include "sideband/synth/options.hpp"

namespace ptsb::synth {

class Session {
 public:
  // Which event writes a record.
  enum class Source : std::uint8_t { trace, tracking, sampling, scheduler };
  // When tracing starts: at the exec of a command that perf runs, or at once if perf attaches.
  enum class Enabled : std::uint8_t { on_exec, at_once };

  // Refuses options that perf would.
  explicit Session(const Options& options);

  [[nodiscard]] pevent::SwitchSource switches() const { return switches_; }
  [[nodiscard]] Source switch_source() const;
  [[nodiscard]] const pevent::Layout& layout(Source source) const {
    return layouts_[static_cast<std::size_t>(source)];
  }
  // Each event has an id of its own in each buffer.
  [[nodiscard]] std::uint64_t id(Source source, std::uint32_t buffer) const;
  [[nodiscard]] pevent::IdIndex id_index(std::uint32_t buffer, Cpu cpu, Tid tid) const;

  // Writes all that comes before the first record about a task.
  void write_preamble(pevent::Writer& writer, Enabled enabled) const;
  void write_features(pevent::Writer& writer, std::vector<pevent::BuildId> build_ids) const;

 private:
  void add_event(Source source, std::string name, pevent::Attribute attr);

  const Options& options_;
  pevent::SwitchSource switches_;
  std::uint32_t ids_per_event_;
  std::vector<pevent::Event> events_;
  pevent::Layout layouts_[4];
};

}  // namespace ptsb::synth
